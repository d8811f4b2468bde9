"""The lines of a log around the one that a finding points to."""

from collections import deque
from itertools import takewhile
from pathlib import Path

from rocm_accept.errors import InputError
from rocm_accept.validators.lines import Line, read_lines
from rocm_accept.validators.model import Finding

BEFORE, AFTER = 5, 4
WIDEST = 400


def excerpt(folder: Path, finding: Finding) -> list[Line]:
    """The end of the log where the finding names no line; nothing where the log is gone."""
    path = (folder / finding.file).resolve()
    # A run folder may come from anyone, and its report is sent on: nothing from outside it may end up there.
    if path.suffix != ".log" or not path.is_relative_to(folder.resolve()):
        return []
    try:
        with path.open("rb") as stream:
            wanted = takewhile(lambda line: finding.line is None or line[0] <= finding.line + AFTER, read_lines(stream))
            lines = deque(wanted, maxlen=BEFORE + 1 + AFTER)
    except (OSError, InputError):
        return []
    return [(number, text if len(text) <= WIDEST else f"{text[:WIDEST]}…") for number, text in lines]
