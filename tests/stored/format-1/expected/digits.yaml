# A few seconds of LeNet on generated digits. It shows that training works at all; known-answer finds subtler faults.
title: LeNet on generated digits
recipe: {net: LeNet, iterations: 150, learning_rate: 0.01, batch_size: 64}
checks:
  - id: accuracy
    metric: test/accuracy
    where: {iteration: 150}
    above: 0.95
    # A GPU that writes rubbish can report any number.
    at_most: 1
    next_step: The net did not learn an easy task. See which layer known-answer names on this GPU.
  # A net whose convolutions never learn still scrapes past 0.95, but with several times the loss.
  - id: loss
    metric: test/loss
    where: {iteration: 150}
    below: 0.12
    next_step: The net learnt too slowly, as with wrong gradients. See which layer known-answer names on this GPU.
