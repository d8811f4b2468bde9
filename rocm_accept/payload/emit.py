"""The payload's side of the protocol: one JSON object a line, flushed, so that a hang loses nothing."""

import json
import sys
import time
from collections.abc import Mapping

Scalar = str | int | float | bool | None


def _write(record: Mapping[str, object]) -> None:
    # One write for a whole line keeps the lines of processes that share this output apart.
    sys.stdout.write(json.dumps(record) + "\n")
    sys.stdout.flush()


def start() -> None:
    _write({"event": "start"})


def done() -> None:
    """The program ran to its end. Whether its answers are right is for the expectation to say."""
    _write({"event": "done"})


def fact(name: str, value: Scalar) -> None:
    _write({"fact": name, "value": value})


def facts(values: Mapping[str, Scalar]) -> None:
    """States each value that is known."""
    for name, value in values.items():
        if value is not None:
            fact(name, value)


def sample(metric: str, value: float, unit: str = "", /, **metadata: Scalar) -> None:
    _write({"metric": metric, "value": float(value), "unit": unit, "metadata": metadata, "timestamp": time.time()})
