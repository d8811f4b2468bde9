title: Checked work on all GPUs at once
notes: [The soak's tolerances for float16 products and for convolutions are uncalibrated on AMD hardware.]
checks:
  - id: ranks
    metric: soak/stopped
    at_most: 0
    message: "{problem}"
    next_step: Look in the kernel log for a reset or a page fault, and at that GPU's temperature and power just before.
  - id: answers
    metric: soak/wrong
    at_most: 0
    cover: [{load: [gemm-float32, gemm-float16, conv-float32]}]
    message: "{name} gave {value} wrong results of {checked} in {load} by {elapsed} s ({elements} elements)"
    next_step: >-
      Run known-answer on that GPU once it is cool. If that passes, the fault needs heat or load: check cooling, power
      supply and memory error counts before replacing the GPU.
  # Some slowing from a cold start is normal, and how much depends on the model, so this only warns.
  - id: throttling
    metric: soak/sustained
    when: {device: gpu}
    at_least: 0.85
    severity: warning
    message: "{name} ended {load} at {value} of its starting speed"
    next_step: Compare its speed with its temperature and power in the report; check fans, air flow and the power cap.
