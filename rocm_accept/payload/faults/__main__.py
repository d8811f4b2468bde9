"""python -m payload.faults FAULT [OPTIONS] MODULE ARGS...: runs MODULE, unchanged, with a fault beneath it."""

import argparse
import runpy
import sys
from dataclasses import replace

from .catalogue import FAULTS
from .injection import inject


def main() -> None:
    parser = argparse.ArgumentParser(prog="faults", description=__doc__)
    parser.add_argument("--operators", help="a regular expression for the operators to damage instead of the usual")
    parser.add_argument("--skip", type=int, help="calls to let pass first")
    parser.add_argument("--after", type=float, help="seconds to let pass first")
    parser.add_argument("--rank", help="fire only in the process whose RANK is this")
    parser.add_argument("fault", choices=FAULTS)
    parser.add_argument("program", nargs=argparse.PARSER, help="a module and its arguments")
    options = vars(parser.parse_args())
    fault, sys.argv = FAULTS[options.pop("fault")], options.pop("program")
    with inject(replace(fault, **{name: value for name, value in options.items() if value is not None})):
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
