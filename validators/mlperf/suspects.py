"""What no real run would log, though the official rules may let it through. These are only ever warnings."""

import math
from collections.abc import Iterator
from typing import Any

from ..model import Finding, Outcome
from .evidence import shown
from .log import Log, Record

# Mask R-CNN's rule takes any rate near zero for a multiple of 0.02. Real recipes go down to about 1e-6.
_LEAST_LEARNING_RATE = 1e-7


def suspects(log: Log) -> Iterator[Finding]:
    rates = [key for key in log.keys() if key and key.endswith("base_learning_rate")]  # noqa: SIM118
    for record in filter(None, map(log.first, rates)):
        rate = part(record, "value")
        if isinstance(rate, int | float) and not _LEAST_LEARNING_RATE <= rate < math.inf:
            summary = "no model trains at this learning rate"
            yield _suspect("learning-rate", summary, record, shown(rate), f"at least {_LEAST_LEARNING_RATE:g}")
    if batch := log.first("global_batch_size"):
        size = part(batch, "value")
        if isinstance(size, int | float) and not (size >= 1 and size % 1 == 0):
            yield _suspect("batch-size", "no batch has this size", batch, shown(size), "a whole number from 1")
    if accuracy := log.last("eval_accuracy"):
        value = part(accuracy, "value")
        scores = value.values() if isinstance(value, dict) else [value]
        if any(isinstance(score, float) and not math.isfinite(score) for score in scores):
            yield _suspect("accuracy", "the last evaluation diverged", accuracy, shown(value), "a finite number")
    if stop := log.last("run_stop"):
        yield from _suspect_ending(log.first("run_start"), stop, log.form.ticks_per_second)


def _suspect_ending(start: Record | None, stop: Record, ticks_per_second: int) -> Iterator[Finding]:
    metadata = part(stop, "metadata")
    status = metadata.get("status", "success") if isinstance(metadata, dict) else "success"
    if status != "success":
        yield _suspect("status", "the run did not succeed", stop, f"status {shown(status)}", "status 'success'")
    if start and not stop.timestamp > start.timestamp:
        seconds = (stop.timestamp - start.timestamp) / ticks_per_second
        yield _suspect("duration", "the run stops no later than it starts", stop, f"{seconds:g} s", "more than 0 s")


def part(record: Record | None, name: str) -> Any:
    return record.value.get(name) if record and isinstance(record.value, dict) else None


def _suspect(name: str, summary: str, record: Record, observed: str, expected: str) -> Finding:
    return Finding(
        f"mlperf.suspect.{name}",
        Outcome.WARNING,
        summary,
        observed=observed,
        expected=expected,
        next_step="Look at this line before you rely on the run. This warning does not change the verdict.",
        line=record.file_line,
    )
