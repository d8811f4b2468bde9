"""Caffe's layers, with Caffe's arithmetic. Shapes leave out the batch; gradients come from autograd."""

import math
from dataclasses import dataclass
from typing import Literal

from torch import Tensor
from torch.nn import functional

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layer:
    name: str

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def parameter_shapes(self, shape: Shape) -> tuple[Shape, ...]:
        """The weight's and the bias's, for a layer that has them."""
        return ()

    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        raise NotImplementedError


@dataclass(frozen=True)
class Convolution(Layer):
    outputs: int
    kernel: int
    stride: int = 1
    pad: int = 0
    groups: int = 1
    std: float | None = None  # of the Gaussian that the weights start from; None is Caffe's `xavier`

    def output_shape(self, shape: Shape) -> Shape:
        return (self.outputs, *((side + 2 * self.pad - self.kernel) // self.stride + 1 for side in shape[1:]))

    def parameter_shapes(self, shape: Shape) -> tuple[Shape, ...]:
        return (self.outputs, shape[0] // self.groups, self.kernel, self.kernel), (self.outputs,)

    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        weight, bias = parameters
        return functional.conv2d(x, weight, bias, self.stride, self.pad, groups=self.groups)


@dataclass(frozen=True)
class InnerProduct(Layer):
    outputs: int
    std: float | None = None

    def output_shape(self, shape: Shape) -> Shape:
        return (self.outputs,)

    def parameter_shapes(self, shape: Shape) -> tuple[Shape, ...]:
        return (self.outputs, math.prod(shape)), (self.outputs,)

    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        weight, bias = parameters
        return functional.linear(x.flatten(1), weight, bias)


@dataclass(frozen=True)
class Pooling(Layer):
    """Sizes round up, and a window that hangs over the edge averages only what lies inside."""

    method: Literal["max", "average"]
    kernel: int
    stride: int

    def output_shape(self, shape: Shape) -> Shape:
        return (shape[0], *(math.ceil((side - self.kernel) / self.stride) + 1 for side in shape[1:]))

    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        if self.method == "max":
            return functional.max_pool2d(x, self.kernel, self.stride, ceil_mode=True)
        return functional.avg_pool2d(x, self.kernel, self.stride, ceil_mode=True)


@dataclass(frozen=True)
class ReLU(Layer):
    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        return functional.relu(x)


@dataclass(frozen=True)
class LRN(Layer):
    """x / (1 + alpha / size * sum of squares over neighbouring channels) ** beta."""

    size: int = 5
    alpha: float = 1e-4
    beta: float = 0.75

    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        return functional.local_response_norm(x, self.size, self.alpha, self.beta, k=1.0)


@dataclass(frozen=True)
class Softmax(Layer):
    def forward(self, x: Tensor, *parameters: Tensor) -> Tensor:
        return functional.softmax(x, dim=1)


def softmax_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Caffe's SoftmaxWithLoss: the mean over the batch."""
    return functional.cross_entropy(scores, labels)
