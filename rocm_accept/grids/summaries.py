"""Statistics over the repetitions of each cell."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rocm_accept.grids.figures import STANDARD
from rocm_accept.grids.rows import Row

_HEADLINES = ("test_accuracy", "validation_accuracy", "train_speed")


@dataclass(frozen=True)
class Spread:
    n: int
    mean: float
    # Of a sample, so one value has none.
    deviation: float | None
    minimum: float
    maximum: float


@dataclass(frozen=True)
class Summary:
    grid: str
    cell: str
    test: str
    rows: Sequence[Row]
    figures: Mapping[str, Spread]

    @property
    def passed(self) -> int:
        return sum(row.passed for row in self.rows)

    @property
    def endings(self) -> str:
        return ", ".join(f"{n} {ending}" for ending, n in Counter(row.ending for row in self.rows).most_common())

    @property
    def headline(self) -> str:
        """The figure to show where there is room for one."""
        return next(iter(in_order(self.figures)), "")


def in_order(figures: Mapping[str, object]) -> list[str]:
    """The most telling first."""
    known = [name for name in dict.fromkeys((*_HEADLINES, *STANDARD)) if name in figures and name != "iterations"]
    return known + sorted(figures.keys() - set(known), key=lambda name: (name == "iterations", name))


def summarise(rows: Sequence[Row]) -> list[Summary]:
    groups = defaultdict(list)
    # Further attempts follow only a near miss, so they are no fair sample. The first carries their judgement.
    for row in (row for row in rows if row.attempt == (row.training or row).attempt == 1):
        groups[row.grid, row.cell, row.test].append(row)
    return [Summary(*key, members, _spreads(members)) for key, members in groups.items()]


def _spreads(rows: Sequence[Row]) -> dict[str, Spread]:
    """A run that missed its mark counts. One that was cut short does not, since its last figure is not a final one."""
    values = defaultdict(list)
    for row in (row for row in rows if row.ending.is_regular):
        for name, value in row.figures.items():
            if math.isfinite(value):
                values[name].append(value)
    return {
        name: Spread(len(found), statistics.mean(found), _deviation(found), min(found), max(found))
        for name, found in values.items()
    }


def _deviation(values: Sequence[float]) -> float | None:
    return statistics.stdev(values) if len(values) > 1 else None
