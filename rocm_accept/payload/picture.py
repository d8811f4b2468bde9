"""Prepares a picture as Caffe's classification example does with OpenCV."""

from pathlib import Path

import numpy as np
from PIL import Image

ONE = 2048  # OpenCV weighs 8-bit pixels in fixed point, with 11 bits


def read_bgr(path: Path) -> np.ndarray:
    """Rows, columns and channels, blue first."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))[:, :, ::-1]


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's INTER_LINEAR to the last bit. Pillow's bilinear smooths first, which moves the probabilities."""
    left, right, across = _neighbours(pixels.shape[1], width)
    upper, lower, down = _neighbours(pixels.shape[0], height)
    wide = pixels.astype(np.int32)
    rows = wide[:, left] * _fixed(1 - across)[:, None] + wide[:, right] * _fixed(across)[:, None]
    # Each term is cut short by itself, as the 16-bit multiplications of OpenCV's vector code do.
    above = (rows[upper] >> 4) * _fixed(1 - down)[:, None, None] >> 16
    below = (rows[lower] >> 4) * _fixed(down)[:, None, None] >> 16
    return np.asarray((above + below + 2) >> 2, np.uint8)


def _neighbours(old: int, new: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel: the old ones on either side of its centre, and how far it lies from the first."""
    centres = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    before = np.floor(centres)
    index = before.astype(np.intp)
    return index.clip(0, old - 1), (index + 1).clip(0, old - 1), centres - before


def _fixed(weights: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(weights * ONE), np.int32)
