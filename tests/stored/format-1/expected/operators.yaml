# Any choice of operators is judged by this file. A wrong answer has no timing. To set a floor for a GPU model:
#
#   - id: gemm-speed
#     metric: operator/throughput
#     where: {case: gemm/gemm/4096x4096x4096/bfloat16/forward}
#     when: {gpu_model: {matches: MI300X}}
#     at_least: 400000
title: Operators, each against a float64 reference
notes:
  - The tolerances of the operators are uncalibrated on AMD hardware.
checks:
  # The worst element's error over its standard tolerance.
  - id: answer
    metric: answer/error
    group_by: [category]
    at_most: 1
    message: "{case}: {value} times the tolerance; {detail}. Of {count} cases in this category, {failed} failed"
    cause: The device's result differs from the float64 reference by more than rounding can explain.
    next_step: &isolate >-
      Run it alone, on another GPU and with the previous driver: `rocm-accept verify --only operators
      --param operators.name={operator} --param operators.shape={shape} --param operators.precision={precision}`.

  - id: crash
    metric: operator/crashed
    at_most: 0
    message: "{case} did not finish: {detail}. In all, {failed} crashed or hung"
    cause: The process died, raised an error or hung while the device ran this operator.
    next_step: *isolate

  # What could not be tried is no fault of the machine, and no evidence for it either.
  - id: all-tried
    metric: operator/checked
    where: {not_run: 0}
    at_least: 0

  - id: not-tried
    metric: operator/not_run
    at_most: 0
    required: false
    severity: warning
    message: "{case} was not tried: {detail}. In all, {failed} were not"
    next_step: Choose a shape that suits the operator and the memory, with `--param operators.shape=...`.
