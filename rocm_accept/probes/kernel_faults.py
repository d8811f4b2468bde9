"""The known faults in a stretch of kernel log, each with the device that it concerns."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from rocm_accept.validators.diagnosis import diagnose
from rocm_accept.validators.model import Finding

_ADDRESS = re.compile(r"\b[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b")
# AMD's and Intel's IOMMUs name the culprit in forms of their own, and a PCIe port reports for the devices below it.
_CULPRIT = re.compile(
    r"(?:IO_PAGE_FAULT device=|Request device \[)(?:([0-9a-f]{4}):)?(?:0x)?([0-9a-f]{2}):(?:0x)?([0-9a-f]{2}\.[0-7])"
)
_ON_BEHALF = re.compile(r"\bpcieport ")


@dataclass(frozen=True)
class Fault:
    # Empty where the line names no device. Such a fault counts against every job that was running.
    address: str
    finding: Finding


def read_faults(path: Path) -> list[Fault]:
    if not path.is_file():
        return []
    by_device = defaultdict(list)
    with path.open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            by_device[_device(line)].append((number, line.rstrip("\n")))
    return [
        Fault(
            address,
            replace(finding, summary=f"{finding.summary} ({address})" if address else finding.summary, file=path.name),
        )
        for address, numbered in by_device.items()
        for finding in diagnose(numbered, area="kernel")
    ]


def _device(line: str) -> str:
    if culprit := _CULPRIT.search(line):
        return f"{culprit[1] or '0000'}:{culprit[2]}:{culprit[3]}"
    address = _ADDRESS.search(line)
    return address[0] if address and not _ON_BEHALF.search(line) else ""
