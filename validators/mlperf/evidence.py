"""Puts into words what a rule saw: the value, and the part of the state that it read."""

import reprlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .log import Record
from .snippets import Snippet

_brief = reprlib.Repr()
_brief.maxstring, _brief.maxlist, _brief.maxdict, _brief.maxlevel = 120, 8, 8, 3


def shown(value: object) -> str:
    return _brief.repr(value)


def one_line(source: str, limit: int = 300) -> str:
    text = " ".join(word for line in source.splitlines() if not line.lstrip().startswith("#") for word in line.split())
    return text if len(text) <= limit else f"{text[:limit]}..."


def what_it_saw(snippet: Snippet, scope: dict[str, Any], record: Record | None) -> str:
    parts = []
    if record is not None and isinstance(record.value, dict):
        parts.append(f"value {shown(record.value.get('value'))}")
        if "metadata" in snippet.source:
            parts.append(f"metadata {shown(_without_origin(record.value.get('metadata')))}")
        if "timestamp" in snippet.code.co_names:
            parts.append(f"timestamp {shown(record.timestamp)}")
    if difference := _list_difference(snippet, scope, record):
        return "; ".join([*parts, difference])
    state = scope["s"] if isinstance(scope["s"], dict) else {}
    parts += [f"s[{key!r}] = {shown(state[key]) if key in state else '(not set)'}" for key in snippet.state_keys]
    return "; ".join(parts)


def _without_origin(metadata: object) -> object:
    """Every record names the source line that logged it, which no rule is about."""
    if isinstance(metadata, Mapping):
        return {key: value for key, value in metadata.items() if key not in ("file", "lineno")}
    return metadata


def _list_difference(snippet: Snippet, scope: dict[str, Any], record: Record | None) -> str:
    """Rules compare lists of hundreds of tensor names; the few that differ are what the reader needs."""
    if snippet.sides is None or record is not None:
        return ""
    try:
        found, wanted = eval(snippet.sides, scope)
    except Exception:
        return ""
    if not (isinstance(found, list) and isinstance(wanted, list)):
        return ""
    have, want = Counter(map(str, found)), Counter(map(str, wanted))
    sides = (("missing", list(want - have)), ("unexpected or repeated", list(have - want)))
    return "; ".join(f"{len(names)} {label}: {shown(names)}" for label, names in sides if names)
