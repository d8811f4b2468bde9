"""Records get to disk whole or not at all, and are checked when they are read."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from rocm_accept.errors import InputError

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)
    partial.replace(path)


def write_record(path: Path, record: object) -> None:
    write_whole(path, _adapter(type(record)).dump_json(record, indent=1) + b"\n")


def read_record(path: Path, kind: type[T]) -> T:
    try:
        record: T = _adapter(kind).validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}") from None
    return record
