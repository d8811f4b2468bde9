"""`{name}` in users' text. Unlike `str.format`, it reaches no attribute and never raises."""

import re
from collections.abc import Mapping

from .model import Scalar

_FIELD = re.compile(r"\{([\w/ .-]+)\}")


def fill(template: str, values: Mapping[str, Scalar]) -> str:
    return _FIELD.sub(lambda field: show(values[field[1]]) if field[1] in values else field[0], template)


def show(value: Scalar) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.7g}"
    return str(value)
