"""Where things lie in a run folder, and how records get there whole or not at all."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from rocm_accept.errors import InputError
from rocm_accept.runs.job import Job, folder_name

T = TypeVar("T")

OUTPUT = "output.log"
COMMAND = "command.json"
STOP = "stop.json"
ENDING = "ending.json"
OUTPUTS = "outputs"
HOST_PLAN = "plan.json"
SURVEY = "survey.json"
BUILD_LOG = "build.log"


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def plan(self) -> Path:
        return self.root / "plan.json"

    @property
    def summary(self) -> Path:
        return self.root / "run.json"

    @property
    def workloads(self) -> Path:
        return self.root / "workloads"

    @property
    def expected(self) -> Path:
        return self.root / "expected"

    @property
    def waivers(self) -> Path:
        return self.root / "waivers.yaml"

    @property
    def host_expectation(self) -> Path:
        return self.root / "host.yaml"

    @property
    def baseline(self) -> Path:
        return self.root / "baseline.json"

    def host(self, name: str) -> Path:
        safe = folder_name(name)
        # Two names must not meet in one folder.
        suffix = "" if safe == name else "-" + hashlib.sha256(name.encode()).hexdigest()[:6]
        return self.root / "logs" / "hosts" / (safe + suffix)

    def job(self, job: Job) -> Path:
        return self.root / "logs" / job.id

    def unfinished_tries(self, job: Job) -> list[Path]:
        """What was left of a job each time that a resumed run started it anew."""
        return sorted(self.job(job).glob("unfinished-*"))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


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


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path, files: Iterable[Path]) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): _sha256(path) for path in sorted(files) if path.is_file()}


def altered(folder: Path, recorded: Mapping[str, str]) -> list[Path]:
    """The files that are missing, or no longer what was recorded."""
    now = checksums(folder, (folder / name for name in recorded))
    return [folder / name for name, digest in recorded.items() if now.get(name) != digest]
