"""The verdict on a log."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from rocm_accept.errors import InputError
from rocm_accept.validators.model import Finding, Outcome, outcome_of


class LogVerdict(StrEnum):
    """From worst to best."""

    FAIL = "FAIL"
    INCONCLUSIVE = "INCONCLUSIVE"
    PASS = "PASS"

    @property
    def exit_code(self) -> int:
        return Outcome[self.name].exit_code


@dataclass(frozen=True)
class CheckedLog:
    name: str
    findings: Sequence[Finding]
    # What kind of run it is, where the log says so.
    subject: str = ""
    # What a pass does not show.
    notes: Sequence[str] = ()

    @property
    def verdict(self) -> LogVerdict:
        outcome = outcome_of(self.findings)
        shown = outcome is not Outcome.PASS or any(finding.outcome is Outcome.PASS for finding in self.findings)
        return LogVerdict[outcome.name] if shown else LogVerdict.INCONCLUSIVE


def overall(logs: Iterable[CheckedLog]) -> LogVerdict:
    return min((log.verdict for log in logs), key=list(LogVerdict).index, default=LogVerdict.INCONCLUSIVE)


def check_each(paths: Sequence[Path], check: Callable[[Path], CheckedLog]) -> list[CheckedLog]:
    """Among several logs, one that cannot be read does not hide the others' results."""
    checked = []
    for path in paths:
        try:
            checked.append(check(path))
        except InputError as error:
            if len(paths) == 1:
                raise
            finding = Finding("log.unreadable", Outcome.INCONCLUSIVE, str(error), file=str(path))
            checked.append(CheckedLog(str(path), [finding]))
    return checked
