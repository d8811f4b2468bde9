"""Every sample of a run, a row each, for a spreadsheet."""

import csv
import json
import math
from pathlib import Path

from rocm_accept.comparison.figures import gpu_of
from rocm_accept.reports.text import one_line
from rocm_accept.runs.results import RunResult
from rocm_accept.validators.model import Scalar

COLUMNS = (
    *("host", "workload", "repetition", "attempt", "job", "gpu"),
    *("metric", "value", "unit", "case", "iteration", "timestamp", "metadata"),
)


def write_samples(result: RunResult, path: Path) -> None:
    # Without the byte-order mark, Excel reads the file in a legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for done in (done for host in result.hosts for done in host.jobs):
            job = done.job
            origin = [_cell(each) for each in (job.host, job.workload, job.repetition, job.attempt, job.id)]
            for sample in done.samples:
                rest = dict(sample.metadata)
                case, iteration = rest.pop("case", None), rest.pop("iteration", None)
                cells = (
                    gpu_of(done, sample),
                    sample.metric,
                    sample.value,
                    sample.unit,
                    case,
                    iteration,
                    sample.timestamp,
                )
                writer.writerow([*origin, *map(_cell, cells), json.dumps(rest) if rest else ""])


def _cell(value: Scalar) -> Scalar:
    if isinstance(value, float) and not math.isfinite(value):
        value = str(value)
    if not isinstance(value, str):
        return value
    text = one_line(value)
    # A spreadsheet would run these as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
