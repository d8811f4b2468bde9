"""The error counters that amdgpu and the PCI core keep for a card."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_RAS_FILE = re.compile(r"ras/(?:aca_(\w+)|(\w+)_err_count)")


@dataclass(frozen=True)
class Counters:
    """By block: `umc` is memory, `xgmi_wafl` the links between GPUs, `pcie` the link to the host."""

    uncorrected: dict[str, int] = field(default_factory=dict)
    corrected: dict[str, int] = field(default_factory=dict)


def read_counters(lines: Iterable[tuple[str, str]]) -> Counters:
    """Takes each line with the name of its file, relative to the card's folder."""
    counters = Counters()
    for name, line in lines:
        if (file := _RAS_FILE.fullmatch(name)) and (count := re.fullmatch(r"(ue|ce|de): *(\d+)", line.strip())):
            block, is_corrected = file[1] or file[2], count[1] == "ce"
        elif count := re.fullmatch(r"TOTAL_ERR_(COR|FATAL|NONFATAL) (\d+)", line.strip()):
            block, is_corrected = "pcie", count[1] == "COR"
        else:
            continue
        # A deferred error (de) is an uncorrected one whose data nothing has used yet.
        counts = counters.corrected if is_corrected else counters.uncorrected
        counts[block] = counts.get(block, 0) + int(count[2])
    return counters
