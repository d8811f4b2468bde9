"""The work that `soak` repeats, with answers worked out in float64 by NumPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# The largest error allowed, over the answer's RMS. Rounding a float16 result alone gives up to 3e-3 of it. A float32
# convolution is within about 1e-5, Winograd's included, and TF32 gives 2e-3.
FLOAT16_TOLERANCE = 1e-2
CONVOLUTION_TOLERANCE = 2e-4


@dataclass(frozen=True)
class Load:
    """Rolling `data` along its first axis rolls the answer likewise, which gives each copy an answer of its own."""

    name: str
    compute: Callable[[Tensor, Tensor], Tensor]
    data: np.ndarray
    weights: np.ndarray
    answer: np.ndarray
    tolerance: float
    operations: int


def loads_for(kind: str, seed: int) -> list[Load]:
    dice = np.random.default_rng(abs(seed))
    if kind == "gpu":
        return [exact_product(4096, dice), half_product(4096, dice), convolution((32, 128, 56, 56), dice)]
    return [exact_product(256, dice), half_product(64, dice), convolution((4, 32, 28, 28), dice)]


def exact_product(side: int, dice: np.random.Generator) -> Load:
    """Whole numbers whose every partial sum fits float32, so that a single flipped bit shows."""
    largest = math.isqrt(2**24 // side) - 1
    left, right = dice.integers(-largest, largest + 1, (2, side, side)).astype(np.float32)
    answer = left.astype(np.float64) @ right.astype(np.float64)
    return Load("gemm-float32", torch.mm, left, right, answer.astype(np.float32), 0, 2 * side**3)


def half_product(side: int, dice: np.random.Generator) -> Load:
    """Random float16 keeps the matrix cores busy, and draws the most power."""
    left, right = dice.standard_normal((2, side, side)).astype(np.float16)
    answer = left.astype(np.float64) @ right.astype(np.float64)
    tolerance = FLOAT16_TOLERANCE * float(answer.std())
    return Load("gemm-float16", torch.mm, left, right, answer.astype(np.float32), tolerance, 2 * side**3)


def convolution(shape: tuple[int, int, int, int], dice: np.random.Generator) -> Load:
    """3x3 with padding, as most of a ResNet is."""
    _, channels, height, width = shape
    pictures = dice.standard_normal(shape, np.float32)
    kernels = dice.standard_normal((channels, channels, 3, 3), np.float32)
    padded = np.pad(pictures.astype(np.float64), ((0, 0), (0, 0), (1, 1), (1, 1)))
    answer = np.zeros(shape)
    for row, column in product(range(3), repeat=2):
        shifted = padded[:, :, row : row + height, column : column + width]
        answer += np.einsum("nchw,kc->nkhw", shifted, kernels[:, :, row, column].astype(np.float64), optimize=True)
    tolerance = CONVOLUTION_TOLERANCE * float(answer.std())
    compute = partial(functional.conv2d, padding=1)
    return Load(
        "conv-float32", compute, pictures, kernels, answer.astype(np.float32), tolerance, 2 * answer.size * channels * 9
    )
