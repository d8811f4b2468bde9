"""A command as data. It knows nothing of Docker, SSH or Slurm."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Input:
    """A folder on the controller. Its digest names the content, so that it reaches each host once."""

    folder: Path
    digest: str


@dataclass(frozen=True)
class Command:
    """Runs in a new folder, where it finds each input under `inputs/<name>` and leaves files in `outputs`."""

    argv: tuple[str, ...]
    time_limit: float
    silence_limit: float
    env: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, Input] = field(default_factory=dict)
