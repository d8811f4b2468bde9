title: CaffeNet on cat.jpg

checks:
  # The hipCaffe quickstart's five classes, in its order, from the published bvlc_reference_caffenet weights.
  - id: top5
    metric: top5/probability
    top:
      - {class: n02123045, value: 0.3134, label: "tabby, tabby cat"}
      - {class: n02123159, value: 0.2380, label: tiger cat}
      - {class: n02124075, value: 0.1235, label: Egyptian cat}
      - {class: n02119022, value: 0.1003, label: "red fox, Vulpes vulpes"}
      - {class: n02127052, value: 0.0715, label: "lynx, catamount"}
    # Room for JPEG decoders and resizing, which differ by a grey level between library versions. It is a judgement,
    # not a measurement, and under half the smallest gap between two of the classes.
    tolerance: 0.005
    cause: The net's output differs from the published one, so the arithmetic, the weights or the picture differ.
    next_step: >-
      Check that the weights are the published ones, then run `rocm-accept verify --only known-answer`, which names
      a layer that computes wrongly.
