"""What a layer or an operator declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

# As a number of terms: values are only moved, so any difference is an error.
EXACT = 0


class Unsupported(Exception):
    """The device cannot run this, for the reason given. That is not a fault."""


@dataclass(frozen=True)
class Case:
    """A function of its inputs, checked forward and, if it names gradients, backward."""

    # Both functions get them in this order.
    inputs: Mapping[str, Tensor]
    run: Callable[..., Tensor]
    # The same function from its definition. It gets float64 tensors on the CPU, and autograd supplies its gradients.
    reference: Callable[..., Tensor]
    # How many terms are added up for one element of the output, and for one element of each input's gradient.
    terms: int = 1
    gradients: Mapping[str, int] = field(default_factory=dict)
    # A library may choose Winograd's algorithm or an FFT, whose rounding errors are larger.
    convolution: bool = False
    # Multiplies the tolerance, for a function that magnifies rounding errors.
    room: float = 1
    # Of the forward pass. Without it, speed is given in bytes read and written.
    flops: int = 0
    # Inputs that stay in the host's memory.
    on_host: tuple[str, ...] = ()


@dataclass(frozen=True)
class Update:
    """A step that changes some of its inputs in place, as an optimizer does."""

    # Both functions get them by name.
    inputs: Mapping[str, Tensor]
    # Gets the inputs on the device, and returns the step.
    prepare: Callable[..., Callable[[], object]]
    # Returns the new value of each input that changes.
    reference: Callable[..., Mapping[str, Tensor]]
    terms: int = 1
    room: float = 1
