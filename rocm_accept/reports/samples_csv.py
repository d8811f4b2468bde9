"""Every sample of a run, a row each, for a spreadsheet."""

import csv
import json
from pathlib import Path

from rocm_accept.comparison.figures import gpu_of
from rocm_accept.reports.text import spreadsheet_cell
from rocm_accept.runs.results import RunResult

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
            origin = [spreadsheet_cell(each) for each in (job.host, job.workload, job.repetition, job.attempt, job.id)]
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
                writer.writerow([*origin, *map(spreadsheet_cell, cells), json.dumps(rest) if rest else ""])
