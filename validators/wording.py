"""Counts, lists and suggestions as a message needs them."""

import difflib
from collections.abc import Collection, Iterable, Sequence

from .model import InputError


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], separator: str = ", ", limit: int = 5) -> str:
    rest = len(names) - limit
    return separator.join(names[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f"did you mean {names[nearest[0]]}?"
    return f"choose from {', '.join(sorted(names.values()))}" if names else "there is none to choose from"


def choose(flag: str, typed: str, choices: Collection[str]) -> str:
    """The choice that somebody typed, in any letter case."""
    if (choice := typed.strip().lower()) not in choices:
        raise InputError(f"{flag} {typed!r}: {suggest(choice, choices)}")
    return choice
