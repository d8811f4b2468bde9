"""The guide's nets as data. Layer names are Caffe's, since a .caffemodel holds weights by name."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .layers import LRN, Convolution, InnerProduct, Layer, Pooling, ReLU, Shape, Softmax

Weights = Mapping[str, Sequence[Tensor]]  # by layer name: weight, bias


@dataclass(frozen=True)
class Net:
    name: str
    input_shape: Shape
    batch_size: int
    layers: tuple[Layer, ...]

    def walk(self) -> Iterator[tuple[Layer, Shape]]:
        """Each layer with the shape of its input."""
        shape = self.input_shape
        for layer in self.layers:
            yield layer, shape
            shape = layer.output_shape(shape)

    def forward(self, x: Tensor, weights: Weights) -> Tensor:
        for layer in self.layers:
            x = layer.forward(x, *weights.get(layer.name, ()))
        return x

    def initial_weights(self, seed: int, device: torch.device) -> Weights:
        """Drawn on the CPU, so that a seed means the same start on every device."""
        generator = torch.Generator().manual_seed(seed)
        weights = {}
        for layer, shape in self.walk():
            if isinstance(layer, Convolution | InnerProduct):
                weight, bias = (torch.zeros(size) for size in layer.parameter_shapes(shape))
                if layer.std is None:
                    bound = math.sqrt(3 / weight[0].numel())
                    weight.uniform_(-bound, bound, generator=generator)
                else:
                    weight.normal_(0, layer.std, generator=generator)
                weights[layer.name] = (weight.to(device), bias.to(device))
        return weights


LENET = Net(
    "LeNet",
    input_shape=(1, 28, 28),
    batch_size=64,
    layers=(
        Convolution("conv1", 20, kernel=5),
        Pooling("pool1", "max", kernel=2, stride=2),
        Convolution("conv2", 50, kernel=5),
        Pooling("pool2", "max", kernel=2, stride=2),
        InnerProduct("ip1", 500),
        ReLU("relu1"),
        InnerProduct("ip2", 10),
    ),
)

# Not in the guide: a second, cheaper net for grids of experiments.
SMALLNET = Net(
    "SmallNet",
    input_shape=(1, 28, 28),
    batch_size=64,
    layers=(
        Convolution("conv1", 16, kernel=5, stride=2),
        ReLU("relu1"),
        Pooling("pool1", "max", kernel=2, stride=2),
        InnerProduct("ip1", 100),
        ReLU("relu2"),
        InnerProduct("ip2", 10),
    ),
)

CIFAR10_QUICK = Net(
    "CIFAR10_quick",
    input_shape=(3, 32, 32),
    batch_size=100,
    layers=(
        Convolution("conv1", 32, kernel=5, pad=2, std=0.0001),
        Pooling("pool1", "max", kernel=3, stride=2),
        ReLU("relu1"),
        Convolution("conv2", 32, kernel=5, pad=2, std=0.01),
        ReLU("relu2"),
        Pooling("pool2", "average", kernel=3, stride=2),
        Convolution("conv3", 64, kernel=5, pad=2, std=0.01),
        ReLU("relu3"),
        Pooling("pool3", "average", kernel=3, stride=2),
        InnerProduct("ip1", 64, std=0.1),
        InnerProduct("ip2", 10, std=0.1),
    ),
)

# As deployed: dropout does nothing outside training.
CAFFENET = Net(
    "CaffeNet",
    input_shape=(3, 227, 227),
    batch_size=1,
    layers=(
        Convolution("conv1", 96, kernel=11, stride=4, std=0.01),
        ReLU("relu1"),
        Pooling("pool1", "max", kernel=3, stride=2),
        LRN("norm1"),
        Convolution("conv2", 256, kernel=5, pad=2, groups=2, std=0.01),
        ReLU("relu2"),
        Pooling("pool2", "max", kernel=3, stride=2),
        LRN("norm2"),
        Convolution("conv3", 384, kernel=3, pad=1, std=0.01),
        ReLU("relu3"),
        Convolution("conv4", 384, kernel=3, pad=1, groups=2, std=0.01),
        ReLU("relu4"),
        Convolution("conv5", 256, kernel=3, pad=1, groups=2, std=0.01),
        ReLU("relu5"),
        Pooling("pool5", "max", kernel=3, stride=2),
        InnerProduct("fc6", 4096, std=0.005),
        ReLU("relu6"),
        InnerProduct("fc7", 4096, std=0.005),
        ReLU("relu7"),
        InnerProduct("fc8", 1000, std=0.01),
        Softmax("prob"),
    ),
)

# By the name that a workload's `net` parameter takes.
TRAINABLE = {net.name.lower(): net for net in (LENET, SMALLNET, CIFAR10_QUICK)}
