"""Draws digits in MNIST's format, for a training that needs no download.

Caffe's images run this as a script, `python3 digits.py OUT_DIR`, so it keeps to the standard library of Python 3.5.
"""

import math
import random
import struct
import sys
from pathlib import Path

SIDE = 28
COUNTS = {"train": 3200, "t10k": 1000}
# One stroke a digit, through the points of a grid 5 wide and 9 high: each pair is a column and a row.
STROKES = (
    "20 01 07 28 47 41 20",
    "12 20 28",
    "01 20 41 43 08 48",
    "01 20 42 24 46 28 07",
    "38 30 05 45",
    "40 00 04 23 45 47 28 07",
    "30 03 07 28 47 45 24 05",
    "00 40 18",
    "24 02 20 42 24 06 28 46 24",
    "43 24 03 01 20 41 45 28",
)
DIM_NOISE = bytes(value // 4 for value in range(256))


def draw(label: int, dice: random.Random) -> bytes:
    """The digit at a random size, slant and place, by a shaky hand, on a noisy ground."""
    width, height, slant = dice.uniform(2.2, 3.4), dice.uniform(1.7, 2.3), dice.uniform(-0.6, 0.6)
    centre_x, centre_y = dice.uniform(11, 15), dice.uniform(11.5, 14.5)
    points = []
    for pair in STROKES[label].split():
        x, y = int(pair[0]) - 2 + dice.uniform(-0.5, 0.5), int(pair[1]) - 4 + dice.uniform(-0.5, 0.5)
        points.append((centre_x + width * x + slant * y, centre_y + height * y))
    pixels = bytearray(dice.getrandbits(8 * SIDE * SIDE).to_bytes(SIDE * SIDE, "little").translate(DIM_NOISE))
    ink = bytes([int(dice.uniform(180, 255))]) * 2
    for index in range(1, len(points)):
        (x0, y0), (x1, y1) = points[index - 1], points[index]
        steps = math.ceil(max(abs(x1 - x0), abs(y1 - y0), 1))
        for step in range(steps + 1):
            at = int(y0 + (y1 - y0) * step / steps) * SIDE + int(x0 + (x1 - x0) * step / steps)
            pixels[at : at + 2] = pixels[at + SIDE : at + SIDE + 2] = ink
    return bytes(pixels)


def generate(split: str) -> "tuple[bytes, bytes]":
    """The images file and the labels file. They are the same on every machine and for every training seed."""
    count = COUNTS[split]
    dice = random.Random(count)
    labels = bytes(int(dice.random() * 10) for _ in range(count))
    images = b"".join(draw(label, dice) for label in labels)
    return struct.pack(">4I", 2051, count, SIDE, SIDE) + images, struct.pack(">2I", 2049, count) + labels


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for split in COUNTS:
        images, labels = generate(split)
        (folder / (split + "-images-idx3-ubyte")).write_bytes(images)
        (folder / (split + "-labels-idx1-ubyte")).write_bytes(labels)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
