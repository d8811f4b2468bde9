"""Rows and summaries as columns. The fixed columns come first, so that a script may rely on their places."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rocm_accept.grids.figures import STANDARD
from rocm_accept.grids.rows import Kind, Row
from rocm_accept.grids.summaries import Summary, in_order
from rocm_accept.validators.model import Scalar

_TRAINED = ("host", "stack", "rocm", "driver")
COLUMNS = (
    *("cell", "kind", "test", "repetition", "seed", "attempt", "ending", "passed", "verdict", *STANDARD),
    *("workload", "host", "gpus", "gpu_model", "stack", "rocm", "driver", "image"),
    *(f"trained_{name}" for name in _TRAINED),
    *("checks", "problem", "started", "seconds", "grid", "run", "job", "checkpoint"),
)
SUMMARY_COLUMNS = (
    *("cell", "test", "figure", "n", "mean", "deviation", "minimum", "maximum"),
    *("runs", "passed", "pass_rate", "endings", "grid", "label"),
)


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    lines: Sequence[Sequence[Scalar]]


def relative(path: str, root: Path) -> str:
    return os.path.relpath(path, root) if path and Path(path).is_relative_to(root) else path


def runs_table(rows: Sequence[Row], root: Path) -> Table:
    records = [_record(row, root) for row in rows]
    further = {name for record in records for name in record}.difference(COLUMNS)
    columns = [*COLUMNS, *sorted(further, key=lambda name: (name.startswith("metric/"), name))]
    return Table(columns, [[record.get(name) for name in columns] for record in records])


def _record(row: Row, root: Path) -> dict[str, Scalar]:
    record: dict[str, Scalar] = {"cell": row.cell, "kind": row.kind.value, "test": row.test, **vars(row.place)}
    record |= {"repetition": row.repetition, "seed": row.seed, "attempt": row.attempt, "ending": row.ending.value}
    record |= {"passed": row.passed, "verdict": row.verdict.value, "workload": row.workload, "checks": row.checks}
    record |= {"problem": row.problem, "started": row.started, "seconds": row.seconds, "job": row.job}
    record |= {"grid": relative(row.grid, root), "run": relative(row.run, root)}
    parameters = dict(row.parameters)
    checkpoint = str(parameters.pop("checkpoint", ""))
    if model := (row.training or row).model:
        checkpoint = model.checkpoint
    record["checkpoint"] = relative(checkpoint, root)
    # A test's row stands alone: it repeats the settings and the figures of its training.
    if training := row.training:
        record |= {f"trained_{name}": getattr(training.place, name) for name in _TRAINED}
        record |= {f"param/{name}": value for name, value in training.parameters.items()}
        record |= {name: value for name, value in training.figures.items() if name in STANDARD}
    prefix = "test_param" if row.kind is Kind.TEST else "param"
    return record | {f"{prefix}/{name}": value for name, value in parameters.items()} | dict(row.figures)


def label_of(summary: Summary, summaries: Sequence[Summary], root: Path) -> str:
    """What tells a summary from the others, in one text."""
    several = summaries[0].grid != summaries[-1].grid
    grid = relative(summary.grid, root) if several else ""
    words = " / ".join(filter(None, (summary.cell or "unknown", summary.test)))
    return words if grid in ("", ".") else f"{words} ({grid})"


def summary_table(summaries: Sequence[Summary], root: Path) -> Table:
    """A line for each figure of each cell. Those of one figure stand together, as its plot needs them."""
    figures = in_order({name: None for summary in summaries for name in summary.figures})
    pairs = [(name, summary) for name in figures for summary in summaries if name in summary.figures]
    lines = []
    for name, summary in [*pairs, *(("", summary) for summary in summaries if not summary.figures)]:
        record: dict[str, Scalar] = asdict(summary.figures[name]) if name else {"n": 0}
        record |= {"cell": summary.cell, "test": summary.test, "figure": name, "endings": summary.endings}
        record |= {"runs": len(summary.rows), "passed": summary.passed, "pass_rate": summary.passed / len(summary.rows)}
        record |= {"grid": relative(summary.grid, root), "label": label_of(summary, summaries, root)}
        lines.append([record.get(column) for column in SUMMARY_COLUMNS])
    return Table(SUMMARY_COLUMNS, lines)
