"""What is checked: each layer, loss and update of each net, at its real shape and at a reduced one."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ..cases.case import Case, Update
from ..cases.draw import Draw
from ..cases.layers import layer_case, loss_case, solver_case
from ..layers import LRN, Convolution, InnerProduct, Layer, Pooling, ReLU, Shape, Softmax
from ..nets import CAFFENET, CIFAR10_QUICK, LENET, Net
from ..solver import CIFAR10_QUICK_SOLVER, LENET_SOLVER, Solver

# CaffeNet's deploy.prototxt has a batch of 10. The guide does not train it.
NETS = (
    (LENET, LENET_SOLVER),
    (CIFAR10_QUICK, CIFAR10_QUICK_SOLVER),
    (dataclasses.replace(CAFFENET, batch_size=10), None),
)
KINDS = {
    Convolution: "convolution",
    InnerProduct: "inner-product",
    Pooling: "pooling",
    ReLU: "relu",
    LRN: "lrn",
    Softmax: "softmax",
}
REDUCED_BATCH, REDUCED_CHANNELS, REDUCED_SIDE, REDUCED_FEATURES = 4, 16, 8, 128


@dataclass(frozen=True)
class Subject:
    net: str
    layer: str
    kind: str
    size: str
    build: Callable[[Draw], Case | Update]


def subjects(size: str) -> Iterator[Subject]:
    for net, solver in NETS:
        yield from _subjects(net, solver, size)


def _subjects(net: Net, solver: Solver | None, size: str) -> Iterator[Subject]:
    batch = net.batch_size if size == "full" else REDUCED_BATCH
    layers = [step if size == "full" else reduced(*step) for step in net.walk()]
    for layer, shape in layers:
        build = partial(layer_case, layer=layer, shape=(batch, *shape))
        yield Subject(net.name, layer.name, KINDS[type(layer)], size, build)
    if solver is None:
        return
    last, shape = layers[-1]
    yield Subject(net.name, "loss", "loss", size, partial(loss_case, batch=batch, classes=last.output_shape(shape)[0]))
    for layer, shape in layers:
        for weight in layer.parameter_shapes(shape)[:1]:
            yield Subject(net.name, layer.name, "solver", size, partial(solver_case, solver=solver, shape=weight))


def reduced(layer: Layer, shape: Shape) -> tuple[Layer, Shape]:
    """Fewer channels and pixels, but the same kernel, stride, groups and overhang at the edge."""
    if isinstance(layer, Convolution | InnerProduct):
        limit = REDUCED_CHANNELS if isinstance(layer, Convolution) else REDUCED_FEATURES
        layer = dataclasses.replace(layer, outputs=min(layer.outputs, limit))
    if len(shape) == 1:
        return layer, (min(shape[0], REDUCED_FEATURES),)
    stride = layer.stride if isinstance(layer, Convolution | Pooling) else 1
    side = layer.output_shape(shape)[-1] if isinstance(layer, Convolution | Pooling) else shape[-1]
    side = shape[-1] - stride * max(0, side - REDUCED_SIDE)
    return layer, (min(shape[0], REDUCED_CHANNELS), side, side)
