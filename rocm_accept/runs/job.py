"""The unit of work."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property

from rocm_accept.validators.model import Scalar


def folder_name(text: str) -> str:
    """Text made safe for one path component."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text)[:80].lstrip(".")


@dataclass(frozen=True)
class Job:
    host: str
    gpus: tuple[str, ...]
    stack: str
    workload: str
    parameters: Mapping[str, Scalar] = field(default_factory=dict)
    seed: int = 1
    repetition: int = 1
    attempt: int = 1

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:10]
        return f"{folder_name(self.host)}-{folder_name(self.workload)}-{digest}"
