"""Data sets, held on the device and served as Caffe's data layer serves them: in file order, round and round."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from . import digits

IMAGE_SHAPES = {"mnist": (1, 28, 28), "digits": (1, 28, 28), "cifar10": (3, 32, 32)}
MNIST_SCALE = 1 / 256
CIFAR10_RECORD = 1 + 3 * 32 * 32

Batches = Iterator[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Split:
    pixels: Tensor
    labels: Tensor
    mean: Tensor | float = 0.0
    scale: float = 1.0

    def batches(self, size: int) -> Batches:
        count = len(self.labels)
        rows = torch.arange(size, device=self.pixels.device) % count
        while True:
            yield (self.pixels.index_select(0, rows).float() - self.mean) * self.scale, self.labels[rows]
            rows = (rows + size) % count


def load(name: str, inputs: Path, device: torch.device) -> tuple[Split, Split]:
    """The training split and the test split."""
    folder = inputs / name
    if name == "cifar10":
        train = _cifar10([folder / f"data_batch_{number}.bin" for number in range(1, 6)])
        test = _cifar10([folder / "test_batch.bin"])
        mean = torch.tensor(train[:, 1:].mean(axis=0), dtype=torch.float32, device=device).view(IMAGE_SHAPES[name])
        return _cifar10_split(train, mean), _cifar10_split(test, mean)
    if name == "digits":
        return _idx_split(*digits.generate("train"), device), _idx_split(*digits.generate("t10k"), device)
    return _mnist(folder, "train", device), _mnist(folder, "t10k", device)


def _mnist(folder: Path, split: str, device: torch.device) -> Split:
    images, labels = folder / f"{split}-images-idx3-ubyte", folder / f"{split}-labels-idx1-ubyte"
    try:
        return _idx_split(images.read_bytes(), labels.read_bytes(), device)
    except ValueError as error:
        raise ValueError(f"{images} and {labels}: {error}") from error


def _idx_split(images: bytes, labels: bytes, device: torch.device) -> Split:
    count = max(len(labels) - 8, 1)
    headers = struct.pack(">4I", 2051, count, 28, 28), struct.pack(">2I", 2049, count)
    if (images[:16], labels[:8]) != headers or len(images) != 16 + count * 28 * 28 or max(labels[8:], default=10) > 9:
        raise ValueError("these are not whole, unpacked files in MNIST's format")
    pixels = torch.tensor(np.frombuffer(images, np.uint8, offset=16), device=device).view(-1, 1, 28, 28)
    return Split(pixels, torch.tensor(list(labels[8:]), device=device), scale=MNIST_SCALE)


def _cifar10(paths: list[Path]) -> np.ndarray:
    """A row for each picture: its label, then its pixels."""
    parts = [np.fromfile(path, np.uint8) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        if not part.size or part.size % CIFAR10_RECORD or part[::CIFAR10_RECORD].max() > 9:
            raise ValueError(f"{path} is not a whole file in CIFAR-10's binary format")
    return np.concatenate(parts).reshape(-1, CIFAR10_RECORD)


def _cifar10_split(records: np.ndarray, mean: Tensor) -> Split:
    on_device = torch.from_numpy(records).to(mean.device)
    return Split(on_device[:, 1:].reshape(-1, *mean.shape), on_device[:, 0].long(), mean=mean)
