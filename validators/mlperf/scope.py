"""Everything that rule code can reach while it runs. `snippets` decides what it may say."""

import dataclasses
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

MATH = ("ceil", "exp", "fabs", "floor", "inf", "isclose", "isfinite", "isnan", "log", "log10", "log2", "pi", "sqrt")

_MOST_BITS = 4096
_MOST_ITEMS = 100_000
_DATA = (bool, int, float, str, list, tuple, set, dict, type(None))


def _is_integer(number: float) -> bool:
    return abs(number - round(number)) < 1e-5


def _type(value: object) -> type:
    # The real `type` would hand out our own classes, and make new ones.
    if type(value) not in _DATA:
        raise TypeError("type() takes only data")
    return type(value)


def _multiply(left: Any, right: Any) -> Any:
    for one, other in ((left, right), (right, left)):
        if isinstance(other, int):
            if isinstance(one, str | list | tuple) and len(one) * other > _MOST_ITEMS:
                raise OverflowError("the result of * is too long")
            if isinstance(one, int) and one.bit_length() + other.bit_length() > _MOST_BITS:
                raise OverflowError("the result of * is too large")
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and (base.bit_length() - 1) * exponent > _MOST_BITS:
        raise OverflowError("the result of ** is too large")
    return base**exponent


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise TypeError("% takes numbers, not text")
    return left % right


_FUNCTIONS: dict[str, Any] = {
    **{f.__name__: f for f in (abs, all, any, bool, dict, float, int, isinstance, len, list, max, min, set, sorted)},
    "str": str,
    "sum": sum,
    "type": _type,
    "is_integer": _is_integer,
}
# Rule code cannot write a name that starts with an underscore, so it can neither call nor replace these.
_REWRITTEN = {"_multiply": _multiply, "_power": _power, "_remainder": _remainder, "_snapshot": tuple}

NAMES = frozenset({*_FUNCTIONS, "s", "math", "print", "enqueue_config"})


def new_scope(enqueue: Callable[[str], None], say: Callable[[str], None]) -> dict[str, Any]:
    """The globals of one pass of one rule file."""
    return {
        "__builtins__": _FUNCTIONS | _REWRITTEN | {"replace": dataclasses.replace},
        "s": {},
        "math": SimpleNamespace(**{name: getattr(math, name) for name in MATH}),
        "print": lambda *words: say(" ".join(map(str, words))),
        "enqueue_config": lambda name: enqueue(str(name)),
    }
