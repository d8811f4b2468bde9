# Two nets with five seeds each: ten models, each tested again from its checkpoint.
#
#   rocm-accept grid examples/grids/mnist.yaml --stack cpu --out runs/two-nets

matrix:
  net: [LeNet, SmallNet]

shared:
  workload: mnist
  # A tenth of the guide's recipe, so these runs are experiments and accept no machine.
  iterations: 1000
  stop_loss: 0.08
  test_interval: 200
  test_iterations: 20

repetitions: 5
concurrency: 2

# The guide's pass mark is for 10,000 iterations.
checks:
  - {id: accuracy, metric: test/accuracy, take: last, above: 0.9}

test:
  checks:
    - {id: accuracy, metric: test/accuracy, above: 0.9}
