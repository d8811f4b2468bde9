"""YAML to plain data, within limits, with nothing reinterpreted: `6.10` is not `6.1`, and `no` is not false."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml import events
from yaml.reader import ReaderError

from .model import InputError, Scalar

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
# Counted with every alias expanded, since that is what validation walks.
MAX_VALUES = 100_000

Place = tuple[str | int, ...]
_WORDS: dict[str, Scalar] = {"": None, "~": None, "null": None, "true": True, "false": False}


def typed(text: str) -> str | int | float:
    """A number only where that loses nothing. Numeric fields read the rest (`0.70`, `1e-3`) from the text."""
    for kind in (int, float):
        try:
            number = kind(text)
            if repr(number) == text and math.isfinite(number):
                return number
        except (ValueError, OverflowError):
            continue
    return text


@dataclass(frozen=True)
class Parsed:
    data: Any
    # The line of each key and item.
    lines: Mapping[Place, int]
    # Keys with nothing after them, as opposed to `null`.
    blanks: Sequence[Place]


def parse_yaml(content: bytes | str, source: str) -> Parsed:
    if len(content) > MAX_BYTES:
        raise InputError(f"{source}: larger than the limit of {MAX_BYTES >> 20} MiB for a YAML file")
    try:
        builder = _Builder(yaml.parse(content, yaml.CSafeLoader), source)
        return Parsed(builder.document(), builder.lines, builder.blanks)
    except ReaderError as error:
        raise InputError(f"{source}: not text ({error.reason} at offset {error.position}); save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        raise _malformed(error, content, source) from None


def _malformed(error: yaml.MarkedYAMLError, content: bytes | str, source: str) -> InputError:
    index = error.problem_mark.line if error.problem_mark else 0
    text = content if isinstance(content, str) else content.decode(errors="replace")
    line = "".join(text.split("\n")[index : index + 1])
    hint = ""
    if "\t" in line[: len(line) - len(line.lstrip())]:
        hint = "; indent with spaces, not tabs"
    elif pasted := re.search("\N{NO-BREAK SPACE}|```", text):
        number = text.count("\n", 0, pasted.start()) + 1
        hint = f"; line {number} holds a no-break space or a code fence, as text pasted from a page may"
    elif "escape" in str(error.problem):
        hint = "; put a pattern in single quotes"
    elif error.context_mark and error.context_mark.line < index:
        hint = f" ({error.context} that begins on line {error.context_mark.line + 1})"
    return InputError(f"{source}:{index + 1}: not valid YAML: {error.problem}{hint}")


@dataclass
class _Builder:
    stream: Iterator[Any]
    source: str
    lines: dict[Place, int] = field(default_factory=dict)
    blanks: list[Place] = field(default_factory=list)
    # The value, how many values it holds, and how many levels.
    anchors: dict[str, tuple[Any, int, int]] = field(default_factory=dict)
    values: int = 0
    deepest: int = 0

    def document(self) -> Any:
        found = None
        for event in self.stream:
            if isinstance(event, events.DocumentStartEvent):
                value = self.node(next(self.stream), ())
                if found is not None and value is not None:
                    raise self.refuse(event, "a second document begins here; keep one in a file")
                found = found if value is None else value
        return found

    def refuse(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.source}:{_line_of(event)}: {problem}")

    def count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.refuse(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self.values > MAX_VALUES:
            raise self.refuse(event, f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")

    def node(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, _line_of(event))
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(event, f"*{event.anchor} names no earlier anchor; quote text that starts with *")
            value, size, height = self.anchors[event.anchor]
            self.count(event, size, len(place) + height)
            return value
        if event.tag is not None and not str(event.tag).endswith(":str"):
            raise self.refuse(event, f"tags such as {event.tag} are not read; quote text that starts with !")
        before, outer, self.deepest = self.values, self.deepest, 0
        self.count(event, 1, len(place))
        value = self.content(event, place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before, self.deepest - len(place)
        self.deepest = max(outer, self.deepest)
        return value

    def content(self, event: Any, place: Place) -> Any:
        if isinstance(event, events.MappingStartEvent):
            return self.mapping(place)
        if isinstance(event, events.SequenceStartEvent):
            return [self.node(item, (*place, index)) for index, item in enumerate(self.children())]
        if event.style or event.tag:
            return event.value
        if place and not event.value:
            self.blanks.append(place)
        return _WORDS.get(event.value.lower(), typed(event.value))

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self.children():
            if not isinstance(key, events.ScalarEvent):
                raise self.refuse(key, "a key must be plain text; quote a value that starts with {{")
            if key.value in own:
                raise self.refuse(key, f"{key.value} is given twice, first on line {self.lines[*place, key.value]}")
            self.lines[*place, key.value] = _line_of(key)
            own[key.value] = value = self.node(next(self.stream), (*place, key.value))
            if key.value == "<<" and not all(isinstance(part, dict) for part in listed(value)):
                raise self.refuse(key, "<< merges mappings only")
        merged = {name: value for part in reversed(listed(own.pop("<<", []))) for name, value in part.items()}
        return merged | own


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
