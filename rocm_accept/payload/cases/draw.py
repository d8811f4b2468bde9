"""Seeded inputs. They are made on the host, already rounded, so the device and the reference get the same numbers."""

import math
import zlib

import numpy as np
import torch
from torch import Tensor

PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


class Draw:
    """The stream depends on the seed and the name alone, so a case gets the same inputs whatever else is selected."""

    def __init__(self, seed: int, name: str, dtype: torch.dtype, device: torch.device) -> None:
        self.dtype = dtype
        self.device = device
        self._generator = np.random.default_rng([seed % 2**64, zlib.crc32(name.encode())])

    def between(self, low: float, high: float, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        values = self._generator.random(shape, dtype=np.float32)
        values *= high - low
        values += low
        tensor = torch.from_numpy(values)
        if (dtype or self.dtype) != torch.float16:
            return tensor.to(dtype or self.dtype)
        # By design, the MI200 flushes float16 subnormals and runs float16 backward passes through bfloat16.
        # Numbers that survive both are judged alike on every GPU.
        values[np.abs(values) < torch.finfo(torch.float16).tiny] = 0
        return tensor.bfloat16().half()

    def signed(self, *shape: int, scale: float = 1, dtype: torch.dtype | None = None) -> Tensor:
        """Around zero, with `scale` as their root mean square. Bounded, so that no seed overflows float16."""
        bound = scale * math.sqrt(3)
        return self.between(-bound, bound, *shape, dtype=dtype)

    def weights(self, *shape: int) -> Tensor:
        """Scaled so that a layer's output is as large as its input."""
        return self.signed(*shape, scale=math.prod(shape[1:]) ** -0.5)

    def distinct(self, window: int, *shape: int, scale: float = 1) -> Tensor:
        """Images with no two equal values in any square window: either winner of a tie would be right."""
        values = self.signed(*shape, scale=scale)
        # The lowest bits are about to hold the place in the window, which would make a zero subnormal.
        values[values == 0] = scale
        bits = values.view(torch.int32 if self.dtype == torch.float32 else torch.int16).numpy()
        rows, columns = np.indices(shape[-2:]) % window
        bits &= -(1 << (window * window - 1).bit_length())
        bits |= (rows * window + columns).astype(bits.dtype)
        return values

    def labels(self, classes: int, *shape: int) -> Tensor:
        return torch.from_numpy(self._generator.integers(classes, size=shape))
