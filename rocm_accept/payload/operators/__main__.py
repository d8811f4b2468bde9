"""python -m payload.operators --device gpu --category gemm,attention --precision bfloat16"""

import argparse
import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from .. import device as devices
from .. import emit
from ..arguments import Parser
from ..cases.tally import CALIBRATION
from . import tables
from .bench import Bench
from .isolation import run_isolated
from .operator import catalogue
from .selection import BadSelection, select

BUDGETS = {"cpu": 0.08, "gpu": 1.0}
TROUBLES = {"crashed": "operator/crashed", "not run": "operator/not_run"}


def positive(text: str) -> float | None:
    """None for the empty text of a parameter that is not set."""
    if text and not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text) if text else None


def make_parser() -> Parser:
    parser = Parser(prog="operators")
    devices.add_argument(parser)
    parser.add_argument("--seed", type=int, default=1)
    for name in ("name", "category", "precision"):
        parser.add_argument(f"--{name}", default="", help="a list with commas; * matches anything")
    parser.add_argument("--shape", default="", help="small, large, or numbers such as 512x512x512")
    parser.add_argument("--budget", type=positive, help="seconds for the timing of one pass")
    parser.add_argument("--hang-limit", type=positive, help="seconds after which one pass has hung (default 600)")
    parser.add_argument("--tolerances", type=positive, help="the largest error that is still timed (default 1)")
    parser.add_argument("--out", type=Path, default=Path("outputs"))
    return parser


def open_bench(options: argparse.Namespace, first: bool) -> Bench:
    device = devices.choose(options.device)
    if first:
        devices.report(torch.zeros(1, device=device))
    emulated = device.type == "cpu" and not options.precision
    return Bench(device, options.seed, options.budget or BUDGETS[options.device], options.tolerances or 1, emulated)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser()
    options = parser.parse_args(arguments)
    shape = options.shape.strip() or ("small" if options.device == "cpu" else "large")
    try:
        choices = select(catalogue(), options.name, options.category, options.precision, shape)
    except BadSelection as error:
        parser.error(str(error))
    emit.start()
    emit.facts({"seed": options.seed, "tolerances": CALIBRATION})
    emit.fact("convolutions", any(choice.operator.category == "convolution" for choice in choices))
    rows = []
    for row in run_isolated(choices, partial(open_bench, options), options.hang_limit or 600):
        rows.append(row)
        if metric := TROUBLES.get(str(row["status"])):
            emit.sample(metric, 1, **row)
    statuses = Counter(row["status"] for row in rows)
    if not statuses["crashed"]:
        emit.sample("operator/crashed", 0)
    emit.sample("operator/checked", statuses["right"] + statuses["wrong"], not_run=statuses["not run"])
    tables.write(rows, options.out)
    emit.done()


if __name__ == "__main__":
    main()
