import math

import pytest
import torch

from rocm_accept.payload import layers, nets, solver


@pytest.mark.parametrize(
    ("net", "count"), [(nets.LENET, 431_080), (nets.CIFAR10_QUICK, 145_578), (nets.CAFFENET, 60_965_224)]
)
def test_nets_have_caffes_number_of_parameters(net, count):
    assert sum(math.prod(size) for layer, shape in net.walk() for size in layer.parameter_shapes(shape)) == count


@pytest.mark.parametrize("net", [*nets.TRAINABLE.values(), nets.CAFFENET], ids=lambda net: net.name)
def test_stated_shapes_are_the_computed_ones(net):
    for layer, shape in net.walk():
        if not isinstance(layer, layers.InnerProduct):
            operands = map(torch.zeros, [(1, *shape), *layer.parameter_shapes(shape)])
            assert layer.forward(*operands).shape[1:] == layer.output_shape(shape)


def test_a_window_over_the_edge_averages_what_is_inside():
    pooled = layers.Pooling("pool", "average", 3, 2).forward(torch.arange(16.0).view(1, 1, 4, 4))
    assert pooled.flatten().tolist() == [5, 6.5, 11, 12.5]


def test_momentum_holds_steps_already_scaled_by_the_rate():
    weight, history = torch.tensor([2.0]), torch.tensor([1.0])
    solver.sgd_update(weight, torch.tensor([3.0]), history, rate=0.25, momentum=0.5, decay=0.5)
    assert (history.item(), weight.item()) == (1.5, 0.5)


@pytest.mark.parametrize(
    ("settings", "iteration", "rate"),
    [
        (solver.LENET_SOLVER, 9900, 0.00596843),
        (solver.CIFAR10_QUICK_SOLVER, 3900, 0.001),
        (solver.Solver(1, 0, 0, "step", gamma=0.1, stepsize=100), 299, 0.01),
        (solver.Solver(1, 0, 0, "exp", gamma=0.5), 3, 0.125),
    ],
)
def test_learning_rates(settings, iteration, rate):
    assert settings.rate(iteration) == pytest.approx(rate, rel=1e-6)
