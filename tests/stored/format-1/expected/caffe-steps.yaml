# Single solver steps on the device against the same steps on the CPU. Each value is the root mean square of an
# error, over that of the right answer.
title: Caffe's solver steps, on the device and on the CPU
notes:
  - The tolerances for Caffe's solver steps are uncalibrated on AMD hardware.
checks:
  # The last layer's gradient depends on the whole forward pass and on no choice made by ReLU or pooling, so only
  # rounding may differ. The limit leaves room for Winograd convolutions and none for bfloat16.
  - id: forward
    metric: steps/update-error
    where: {layer: ip2, blob: weights}
    cover: [{net: [LeNet, CIFAR10_quick]}]
    group_by: [net]
    at_most: 2e-4
    message: &mismatch >-
      {net} {layer} {blob}, step {step}: error {value}; {affected} of {elements} elements affected, the worst by {largest}
    cause: The forward pass, or the last layer's gradient, differs from the CPU's by more than rounding.
    next_step: &isolate Run again with the previous driver, and on another GPU, to tell the driver from the hardware.

  # Further down, a near tie in ReLU or pooling can fall the other way on a healthy GPU and move a gradient by about
  # 1%. That is chance, so the typical step is held tighter than the worst one.
  - id: backward
    metric: steps/update-error
    cover: &learnt
      - {net: LeNet, layer: [conv1, conv2, ip1, ip2], blob: [weights, bias]}
      - {net: CIFAR10_quick, layer: [conv1, conv2, conv3, ip1, ip2], blob: [weights, bias]}
    group_by: [net, layer, blob]
    take: median
    at_most: 0.02
    message: "{net} {layer} {blob}: the median error of the update is {value}"
    cause: This layer's gradient, or one above it, is wrong in most steps.
    next_step: *isolate

  - id: worst-step
    metric: steps/update-error
    group_by: [net]
    at_most: 0.1
    message: *mismatch
    cause: At least one step is further off than a near tie can explain.
    next_step: *isolate

  # One subtraction in float32, which rounds by at most 6e-8.
  - id: weights
    metric: steps/weight-error
    cover: *learnt
    at_most: 1e-6
    message: *mismatch
    cause: The weights did not move by the update that the solver computed.
    next_step: *isolate
