"""The three forms that an MLPerf log line has had. Each parser takes the text from the marker on."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MARKER_STEM = ":::ML"

# Whatever the parsers raise for a line that is not what its marker promises.
MALFORMED = (ValueError, KeyError, TypeError, OverflowError, RecursionError)

Parsed = tuple[float, Any, Any]
"""Timestamp, key and `{"value": ..., "metadata": ...}`. JSON from a log: any of it may have any type."""

_decode = json.JSONDecoder().raw_decode
_MLL = re.compile(r":::MLL ([\d.]+) ([A-Za-z0-9_]+) ?:\s+(.+)")
MLP_HEAD = re.compile(r":::MLPv(?P<version>[\d.]+) (?P<model>\S+) (?P<time>[\d.]+) \(.*?\) (?P<key>\w+)(?:: *)?")


def _parse_mllog(text: str) -> Parsed:
    body = text[len(":::MLLOG ") :].lstrip()
    record, end = _decode(body)
    if end != len(body):
        raise ValueError(f"text follows the record: {body[end : end + 40]!r}")
    if not isinstance(record, dict):
        raise ValueError("the record is not a JSON object")
    return float(record["time_ms"]), record["key"], {"value": record["value"], "metadata": record["metadata"]}


def _parse_mll(text: str) -> Parsed:
    match = _MLL.fullmatch(text)
    if not match:
        raise ValueError("it does not read ':::MLL SECONDS KEY: JSON'")
    return float(match[1]), match[2], json.loads(match[3])


def _parse_mlp(text: str) -> Parsed:
    match = MLP_HEAD.match(text)
    if not match:
        raise ValueError("it does not read ':::MLPvVERSION MODEL SECONDS (PLACE) KEY'")
    value = json.loads(text[match.end() :] or "null")
    details = value if isinstance(value, dict) else {}
    return float(match["time"]), match["key"], {"value": details.get("value", value), "metadata": details}


@dataclass(frozen=True, slots=True)
class Format:
    marker: str
    parse: Callable[[str], Parsed]
    ticks_per_second: int
    rounds: str


MLLOG = Format(":::MLLOG ", _parse_mllog, 1000, "0.7.0 and later")
MLL = Format(":::MLL", _parse_mll, 1, "0.6.0")
MLP = Format(":::MLPv", _parse_mlp, 1, "0.5.0, which has no rule files")


def format_of(line: str) -> Format | None:
    if MARKER_STEM in line:
        # MLL's marker is the start of MLLOG's, so the order matters.
        for candidate in (MLLOG, MLP, MLL):
            if candidate.marker in line:
                return candidate
    return None


def why_malformed(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the record has no field {error}"
    if isinstance(error, json.JSONDecodeError):
        return f"the record is not JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"
    return str(error)
