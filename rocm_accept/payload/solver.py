"""Caffe's SGD. Unlike torch.optim.SGD, its momentum holds steps already scaled by the learning rate."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .layers import softmax_loss
from .nets import Net, Weights

RATE_MULTIPLIERS = (1, 2)  # of a layer's weight and its bias
POLICIES = ("fixed", "inv", "step", "exp")


@dataclass(frozen=True)
class Solver:
    learning_rate: float
    momentum: float
    weight_decay: float
    lr_policy: str = "fixed"
    gamma: float = 0.0
    power: float = 0.0
    stepsize: int = 1

    def rate(self, iteration: int) -> float:
        if self.lr_policy == "inv":
            return float(self.learning_rate * (1 + self.gamma * iteration) ** -self.power)
        if self.lr_policy == "step":
            return self.learning_rate * self.gamma ** (iteration // self.stepsize)
        if self.lr_policy == "exp":
            return self.learning_rate * self.gamma**iteration
        return self.learning_rate


LENET_SOLVER = Solver(0.01, momentum=0.9, weight_decay=0.0005, lr_policy="inv", gamma=0.0001, power=0.75)
CIFAR10_QUICK_SOLVER = Solver(0.001, momentum=0.9, weight_decay=0.004)


def sgd_update(weight: Tensor, gradient: Tensor, history: Tensor, rate: float, momentum: float, decay: float) -> None:
    """In place: history = momentum * history + rate * (gradient + decay * weight), then weight -= history."""
    with torch.no_grad():
        history.mul_(momentum).add_(gradient.add(weight, alpha=decay), alpha=rate)
        weight.sub_(history)


def empty_history(weights: Weights) -> Weights:
    return {name: [torch.zeros_like(blob) for blob in blobs] for name, blobs in weights.items()}


def step(
    net: Net, solver: Solver, iteration: int, weights: Weights, history: Weights, batch: tuple[Tensor, Tensor]
) -> Tensor:
    """One iteration, which changes weights and history in place. Returns the loss before it, still on the device."""
    images, labels = batch
    places = [(name, index) for name, blobs in weights.items() for index in range(len(blobs))]
    parameters = [weights[name][index].requires_grad_() for name, index in places]
    loss = softmax_loss(net.forward(images, weights), labels)
    for (name, index), gradient in zip(places, torch.autograd.grad(loss, parameters), strict=True):
        rate = solver.rate(iteration) * RATE_MULTIPLIERS[index]
        sgd_update(weights[name][index], gradient, history[name][index], rate, solver.momentum, solver.weight_decay)
    return loss.detach()
