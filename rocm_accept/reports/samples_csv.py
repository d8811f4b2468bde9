"""Every sample of a run, a row each, for a spreadsheet."""

import csv
import json
from functools import lru_cache
from pathlib import Path

from rocm_accept.comparison.figures import gpu_of
from rocm_accept.runs.results import RunResult
from rocm_accept.text import spreadsheet_cell
from rocm_accept.validators.model import Scalar

COLUMNS = (
    *("host", "workload", "repetition", "attempt", "job"),
    *("gpu", "metric", "value", "unit", "timestamp", "case", "iteration", "metadata"),
)


def write_samples(result: RunResult, path: Path) -> None:
    # Without the byte-order mark, Excel reads the file in a legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for done in (done for host in result.hosts for done in host.jobs):
            job = done.job
            origin = [spreadsheet_cell(each) for each in (job.host, job.workload, job.repetition, job.attempt, job.id)]
            for sample in done.samples:
                gpu, metric, unit, *rest = _words(
                    gpu_of(done, sample), sample.metric, sample.unit, tuple(sample.metadata.items())
                )
                writer.writerow([*origin, gpu, metric, spreadsheet_cell(sample.value), unit, sample.timestamp, *rest])


# A fleet says the same few things a million times.
@lru_cache(maxsize=4096)
def _words(gpu: str | None, metric: str, unit: str, metadata: tuple[tuple[str, Scalar], ...]) -> tuple[Scalar, ...]:
    rest = dict(metadata)
    cells = gpu, metric, unit, rest.pop("case", None), rest.pop("iteration", None), json.dumps(rest) if rest else ""
    return tuple(map(spreadsheet_cell, cells))
