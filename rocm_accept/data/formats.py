"""Whether an unverified file is usable at all. A workload that crashed on it would blame the machine."""

import math
import struct
from pathlib import Path

CIFAR_RECORD = 1 + 3 * 32 * 32


def defect(name: str, path: Path) -> str | None:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(64)
    if not size:
        return "is empty"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the file: run `git lfs pull`"
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "is a web page, saved in place of the download"
    if name.endswith("-ubyte") and size != _idx_size(head, dimensions=3 if "idx3" in name else 1):
        return "is cut short, or not in MNIST's format"
    if name.endswith(".bin") and size % CIFAR_RECORD:
        return "is cut short, or not in CIFAR-10's binary format"
    return None


def _idx_size(head: bytes, dimensions: int) -> int | None:
    header = struct.Struct(f">4s{dimensions}I")
    magic, *shape = header.unpack_from(head.ljust(header.size))
    return header.size + int(math.prod(shape)) if magic == bytes([0, 0, 8, dimensions]) else None
