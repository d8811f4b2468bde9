title: Caffe's time in each layer
notes:
  - "`caffe time` checks no answers. On Caffe stacks, known-answer does."
checks:
  # Speed has no pass mark; `compare` judges it against another run. No time at all means that nothing ran.
  - id: timed
    metric: net/time
    cover: [{case: [forward, backward]}]
    above: 0
    cause: The device's timer reported no time for a whole pass.
    next_step: Read the log for errors from HIP's events.
