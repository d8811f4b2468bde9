"""A mistyped parameter is not the machine's fault, so it must not look like a crash."""

import argparse
from typing import NoReturn

COULD_NOT_BE_TRIED = 125


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(COULD_NOT_BE_TRIED, f"{self.prog}: {message}\n")
