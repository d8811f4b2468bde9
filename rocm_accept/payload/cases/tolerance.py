"""How far a right answer may lie from the reference. docs/known-answers.md gives the reasons for each figure."""

import math

import torch

from .case import EXACT

# All four are counted in unit roundoffs: the largest relative error of rounding once.
ANY_FUNCTION = 64
PER_ROOT_OF_TERMS = 16
FAST_CONVOLUTION = 2048
HALF_PRECISION = {"function": 8, "convolution": 32}


def unit_roundoff(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps / 2


def tolerance(dtype: torch.dtype, terms: int, room: float = 1, convolution: bool = False) -> float:
    """The error allowed in one element, as a share of its own size or its tensor's RMS, whichever is larger."""
    if terms == EXACT:
        return unit_roundoff(dtype) / 2
    # Rounding errors in a sum have random signs, so they grow with the square root of its length.
    roundoffs = (FAST_CONVOLUTION if convolution else ANY_FUNCTION) + PER_ROOT_OF_TERMS * math.sqrt(terms)
    allowed = roundoffs * unit_roundoff(torch.float32)
    if dtype != torch.float32:
        # Kernels for 16 bits add up in float32, and round their results and a few values on the way.
        allowed += HALF_PRECISION["convolution" if convolution else "function"] * unit_roundoff(dtype)
    return room * allowed
