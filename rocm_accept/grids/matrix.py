"""From a sweep to the values of each of its cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from rocm_accept.errors import InputError
from rocm_accept.grids.schema import MOST_RUNS, SETTINGS, Sweep
from rocm_accept.hosts.names import addresses, anchored, narrowed
from rocm_accept.validators.documents import as_number
from rocm_accept.validators.expectations import Check
from rocm_accept.validators.model import Scalar


@dataclass(frozen=True)
class Point:
    values: Mapping[str, Scalar]
    checks: Sequence[Check] | None


def expand(sweep: Sweep, source: str) -> list[Point]:
    """`source` starts each message, up to the name of a field."""
    axes = dict(sweep.matrix)
    if hosts := axes.get("hosts") or ([sweep.shared["hosts"]] if sweep.shared.get("hosts") else []):
        axes["hosts"] = _each_host(hosts, source)
    # Counted first: nine lists of ten are a thousand million cells.
    if (size := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"{source}matrix: {size:,} combinations are more than the limit of {MOST_RUNS:,} runs")
    combinations = [sweep.shared | dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    for index, where in enumerate(sweep.exclude):
        _require_match(where, combinations, f"{source}exclude[{index}]")
    kept = [values for values in combinations if not any(_matches(where, values) for where in sweep.exclude)]
    cells = (kept if sweep.matrix or not sweep.include else []) + [sweep.shared | more for more in sweep.include]
    if not cells:
        raise InputError(f"{source}exclude: no cell is left")
    for index, override in enumerate(sweep.overrides):
        _require_match(override.where, cells, f"{source}overrides[{index}].where")
    return [_overridden(values, sweep) for values in cells]


def _each_host(texts: Sequence[Scalar], source: str) -> list[Scalar]:
    """A range or a file of hosts makes a cell for each."""
    hosts: list[Scalar] = []
    for text in map(anchored, map(str, texts)):
        hosts += [narrowed(text, address.name) for address in addresses(text)] if text else [""]
        if len(hosts) > MOST_RUNS:
            raise InputError(f"{source}matrix.hosts: more than the limit of {MOST_RUNS:,} runs")
    return hosts


def _overridden(values: Mapping[str, Scalar], sweep: Sweep) -> Point:
    changed, checks = dict(values), sweep.checks
    for override in sweep.overrides:
        if _matches(override.where, values):
            changed |= override.set
            checks = checks if override.checks is None else override.checks
    return Point(changed, checks)


def _require_match(where: Mapping[str, Sequence[Scalar]], cells: Sequence[Mapping[str, Scalar]], place: str) -> None:
    """A misspelt rule would otherwise do nothing, without a word."""
    if not any(_matches(where, values) for values in cells):
        wanted = ", ".join(f"{name} {' or '.join(map(str, choices))}" for name, choices in where.items())
        raise InputError(f"{place}: no cell has {wanted}")


def _matches(where: Mapping[str, Sequence[Scalar]], values: Mapping[str, Scalar]) -> bool:
    return all(
        name in values and any(_meaning(name, choice) == _meaning(name, values[name]) for choice in choices)
        for name, choices in where.items()
    )


def _meaning(name: str, value: Scalar) -> str | float:
    """As a parameter 1e-3 is 0.001, but as a version 6.10 is not 6.1."""
    number = None if name in SETTINGS else as_number(value)
    return shown(name, value).lower() if number is None else number


def shown(name: str, value: Scalar) -> str:
    """A host of an inventory goes by its own name, without the file's."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.partition(":")[2] or text if name == "hosts" and "/" in text else text
