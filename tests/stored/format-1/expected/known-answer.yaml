# Each value of answer/error is the worst element's error over its standard tolerance, so 1 is the limit.
# docs/known-answers.md says why the tolerances are what they are. To change one for a GPU, add to its check:
#
#     overrides:
#       - {when: {gfx: gfx1100}, where: {precision: float16}, at_most: 2, reason: Winograd in float16}
title: Every layer against a float64 reference
notes:
  - The tolerances of the known answers are uncalibrated on AMD hardware.
# 135 launches miss a fault that strikes one launch in twenty less than once in a thousand runs.
recipe: {launches: {at_least: 135}, memory_share: {at_least: 0.5}}
checks:
  - id: convolution
    metric: answer/error
    where: {kind: convolution}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: LeNet, layer: [conv1, conv2],
         pass: &passes [forward, backward], size: &sizes [full, reduced], precision: float32}
      - {net: CIFAR10_quick, layer: [conv1, conv2, conv3], pass: *passes, size: *sizes, precision: float32}
      - {net: CaffeNet, layer: [conv1, conv2, conv3, conv4, conv5], pass: *passes, size: *sizes, precision: float32}
      - {net: [LeNet, CIFAR10_quick, CaffeNet], pass: *passes, precision: [float16, bfloat16]}
    message: &wrong >-
      {net} {layer}, {pass}, {precision}, {size} shape: {value} times the tolerance; {detail}.
      Of {count} such cases, {failed} failed
    cause: &cause The device's result differs from the float64 reference by more than rounding can explain.
    next_step: &isolate >-
      Run `rocm-accept verify --only known-answer` on another GPU, and with the previous driver. A fault that stays
      with the GPU, or strikes only some launches, points to the hardware. Send AMD one that follows the driver.

  - id: inner-product
    metric: answer/error
    where: {kind: inner-product}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: [LeNet, CIFAR10_quick], layer: [ip1, ip2], pass: *passes, size: *sizes, precision: float32}
      - {net: CaffeNet, layer: [fc6, fc7, fc8], pass: *passes, size: *sizes, precision: float32}
      - {net: [LeNet, CIFAR10_quick, CaffeNet], pass: *passes, precision: [float16, bfloat16]}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: pooling
    metric: answer/error
    where: {kind: pooling}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: LeNet, layer: [pool1, pool2], pass: *passes, size: *sizes, precision: float32}
      - {net: CIFAR10_quick, layer: [pool1, pool2, pool3], pass: *passes, size: *sizes, precision: float32}
      - {net: CaffeNet, layer: [pool1, pool2, pool5], pass: *passes, size: *sizes, precision: float32}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: relu
    metric: answer/error
    where: {kind: relu}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: LeNet, layer: [relu1], pass: *passes, size: *sizes, precision: float32}
      - {net: CIFAR10_quick, layer: [relu1, relu2, relu3], pass: *passes, size: *sizes, precision: float32}
      - {net: CaffeNet, layer: [relu1, relu2, relu3, relu4, relu5, relu6, relu7],
         pass: *passes, size: *sizes, precision: float32}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: lrn
    metric: answer/error
    where: {kind: lrn}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: CaffeNet, layer: [norm1, norm2], pass: *passes, size: *sizes, precision: float32}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: softmax
    metric: answer/error
    where: {kind: softmax}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: CaffeNet, layer: [prob], pass: *passes, size: *sizes, precision: float32}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: loss
    metric: answer/error
    where: {kind: loss}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: [LeNet, CIFAR10_quick], layer: [loss], pass: *passes, size: *sizes, precision: float32}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: solver
    metric: answer/error
    where: {kind: solver}
    group_by: [precision]
    at_most: 1
    cover:
      - {net: LeNet, layer: [conv1, conv2, ip1, ip2], pass: update, size: *sizes, precision: float32}
      - {net: CIFAR10_quick, layer: [conv1, conv2, conv3, ip1, ip2], pass: update, size: *sizes, precision: float32}
    message: *wrong
    cause: *cause
    next_step: *isolate

  - id: memory
    metric: memory/wrong_words
    at_most: 0
    cover: {pattern: [random, random-inverted, checkerboard, checkerboard-inverted]}
    message: "memory did not hold the {pattern} pattern: {detail}"
    cause: Words read back from the device's memory differ from those written.
    next_step: Look at the GPU's ECC counters and retired pages with `rocm-accept doctor`. If it repeats, replace the GPU.
