"""How the programs take arguments and inputs. A wrong one is the caller's mistake, and not the machine's."""

import argparse
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

NOT_TRIED = 125  # the exit status that makes a job inconclusive instead of failed


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(NOT_TRIED, f"{self.prog}: error: {message}\n")

    @contextmanager
    def reading_inputs(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            self.error(str(error))


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")
    return float(text)


def share(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share between 0 and 1")
    return float(text)
