"""What the programs share in taking arguments. A wrong one ends the program with status 2, before any work."""

import argparse
import math
from collections.abc import Iterator
from contextlib import contextmanager


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")
    return float(text)


@contextmanager
def reading_inputs(parser: argparse.ArgumentParser) -> Iterator[None]:
    """A missing or damaged input is the caller's mistake, like a wrong argument, and not the machine's."""
    try:
        yield
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
