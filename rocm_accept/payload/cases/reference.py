"""Layers written out from their definitions, for float64 on the CPU. None calls the operator that it checks."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def convolution(x: Tensor, weight: Tensor, stride: int = 1, pad: int = 0, groups: int = 1) -> Tensor:
    """Each patch of the image times each filter of its group."""
    outputs, _, kernel, _ = weight.shape
    height, width = ((side + 2 * pad - kernel) // stride + 1 for side in x.shape[2:])
    filters = weight.reshape(groups, outputs // groups, -1)
    # An image at a time: the patches of a whole batch would not fit in the processor's cache.
    images = [
        filters @ functional.unfold(image, kernel, padding=pad, stride=stride).reshape(groups, -1, height * width)
        for image in x
    ]
    return torch.stack(images).reshape(len(x), outputs, height, width)


def inner_product(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (weight @ x.flatten(1).T).T + bias


def max_pooling(x: Tensor, kernel: int, stride: int) -> Tensor:
    return _windows(x, kernel, stride, outside=-math.inf).amax((-2, -1))


def average_pooling(x: Tensor, kernel: int, stride: int) -> Tensor:
    inside = _windows(x.new_ones(x.shape[-2:]), kernel, stride, outside=0).sum((-2, -1))
    return _windows(x, kernel, stride, outside=0).sum((-2, -1)) / inside


def _windows(x: Tensor, kernel: int, stride: int, outside: float) -> Tensor:
    """As in Caffe, the last window may hang over the edge."""
    below, right = ((kernel - side) % stride for side in x.shape[-2:])
    return functional.pad(x, (0, right, 0, below), value=outside).unfold(-2, kernel, stride).unfold(-2, kernel, stride)


def relu(x: Tensor) -> Tensor:
    return x * (x > 0)


def lrn(x: Tensor, size: int, alpha: float, beta: float) -> Tensor:
    channels = torch.arange(x.shape[1])
    neighbours = ((channels[:, None] - channels).abs() <= size // 2).to(x.dtype)
    squares = (neighbours @ (x * x).flatten(2)).reshape(x.shape)
    return x * torch.exp(-beta * torch.log(1 + alpha / size * squares))


def softmax(x: Tensor) -> Tensor:
    powers = torch.exp(x - x.detach().amax(-1, keepdim=True))
    return powers / powers.sum(-1, keepdim=True)


def softmax_loss(scores: Tensor, labels: Tensor) -> Tensor:
    return -softmax(scores)[torch.arange(len(labels)), labels].log().mean()


def standardised(x: Tensor, *axes: int, epsilon: float = 1e-5) -> Tensor:
    centred = x - x.mean(axes, keepdim=True)
    return centred / ((centred * centred).mean(axes, keepdim=True) + epsilon).sqrt()
