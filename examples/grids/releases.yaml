# Three ROCm releases by two nets by five seeds, on two hosts over SSH. Name your own hosts.

matrix:
  hosts: "gpu[01-02]"
  rocm: [6.4.4, 7.0.2, 7.2.4]
  net: [LeNet, SmallNet]

shared:
  workload: mnist
  stack: pytorch
  gpus: 0

exclude:
  - {hosts: gpu02, rocm: 6.4.4}

overrides:
  # LeNet keeps the guide's recipe, and with it the guide's pass mark.
  - where: {net: SmallNet}
    set: {learning_rate: 0.02}
    checks:
      - {id: accuracy, metric: test/accuracy, take: last, above: 0.97}

seeds: [1, 2, 3, 4, 5]
concurrency: 2

# Whichever release trained a model, the oldest and the newest should agree on its accuracy.
test:
  matrix:
    rocm: [6.4.4, 7.2.4]
  shared:
    hosts: gpu01
    gpus: 0
