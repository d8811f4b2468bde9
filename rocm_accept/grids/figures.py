"""What a judged job comes to: how it ended, and one number for each thing that it measured."""

import signal
from collections import defaultdict
from collections.abc import Sequence

from rocm_accept.comparison.figures import speeds
from rocm_accept.grids.rows import Ending, Kind
from rocm_accept.runs.records import Stop
from rocm_accept.runs.results import JobResult
from rocm_accept.validators.model import End, Sample

STANDARD = (
    *("iterations", "train_loss", "train_speed"),
    *("validation_accuracy", "validation_loss", "test_accuracy", "test_loss"),
)
_NAMES = {
    Kind.TRAINING: {
        "train/loss": "train_loss",
        "train/speed": "train_speed",
        "test/accuracy": "validation_accuracy",
        "test/loss": "validation_loss",
    },
    Kind.TEST: {"test/accuracy": "test_accuracy", "test/loss": "test_loss"},
    Kind.OTHER: {},
}


def ending_of(result: JobResult, started: bool) -> Ending:
    name, record = result.job.workload, result.ending
    found = {finding.id: finding for finding in result.findings}
    if "evidence.altered" in found:
        return Ending.DAMAGED
    if record is None:
        return Ending.INTERRUPTED if started else Ending.NOT_RUN
    if f"{name}.not-run" in found:
        return Ending.INTERRUPTED if record.exit_code == 128 + signal.SIGTERM else Ending.NOT_RUN
    if record.stop is not Stop.EXITED:
        return Ending.TIMED_OUT
    logged = found[f"{name}.completed"].observed if f"{name}.completed" in found else End.CRASHED
    reason = result.facts.get("stop_reason")
    if logged == End.DIVERGED or reason == Ending.DIVERGED:
        return Ending.DIVERGED
    if record.exit_code or logged != End.COMPLETED:
        return Ending.CRASHED
    return Ending(str(reason)) if reason in (Ending.CONVERGED, Ending.ITERATION_LIMIT) else Ending.COMPLETED


def figures_of(samples: Sequence[Sample], kind: Kind) -> dict[str, float]:
    """The median of a speed, the end of a curve, and a lone value. A table of values has no one figure."""
    names = _NAMES[kind]
    series = defaultdict(list)
    for sample in samples:
        # Caffe numbers its test nets from 0.
        if not sample.metric.startswith("gpu/") and not sample.metadata.get("net"):
            series[sample.metric].append(sample)
    figures: dict[str, float] = {}
    for metric, found in series.items():
        last = found[-1]
        if medians := speeds(found):
            figures |= {names.get(metric) or f"metric/{key.label} ({key.unit})": at for key, at in medians.items()}
        elif not last.metadata.get("warmup") and (len(found) == 1 or "iteration" in last.metadata):
            figures[names.get(metric) or f"metric/{metric}"] = last.value
    steps = [step for found in series.values() if isinstance(step := found[-1].metadata.get("iteration"), int)]
    return figures | ({"iterations": max(steps)} if steps else {})
