title: A trained net on its test set
checks:
  # A checkpoint may come from any recipe, so the guide's marks do not apply. Guessing among ten classes gives 0.1.
  - id: accuracy
    metric: test/accuracy
    above: 0.15
    # A GPU that writes rubbish can report any number.
    at_most: 1
    cause: The net does no better than guessing. It was hardly trained, or this stack computes it wrongly.
    next_step: Compare with the accuracy that its training reported, and evaluate it with `--stack cpu`.
