"""Known failures, told apart by attempt: only those of the last one count."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from rocm_accept.validators.diagnosis import Diagnoser
from rocm_accept.validators.lines import Line
from rocm_accept.validators.model import Finding, Outcome

_BATCH = 2048


class AttemptDiagnoser:
    def __init__(self) -> None:
        self._current = Diagnoser()
        self._earlier: dict[str, Finding] = {}
        # Lines that the reader has been given, and that a restart may yet divide.
        self._held: list[Line] = []

    def scan(self, lines: list[Line]) -> None:
        self._current.scan(lines)

    def tap(self, lines: Iterable[Line]) -> Iterator[Line]:
        rest = iter(lines)
        return chain.from_iterable(iter(lambda: self._hold(list(islice(rest, _BATCH))), []))

    def restart(self, line: int) -> None:
        self.scan([held for held in self._held if held[0] < line])
        self._held = [held for held in self._held if held[0] >= line]
        self._earlier = {finding.id: finding for finding in self._current.findings()} | self._earlier
        self._current = Diagnoser()

    def findings(self) -> list[Finding]:
        self._hold([])
        last = self._current.findings()
        earlier = (found for found in self._earlier.values() if all(found.id != again.id for again in last))
        excused = (replace(f, outcome=Outcome.WARNING, summary=f"in an earlier attempt: {f.summary}") for f in earlier)
        return [*last, *excused]

    def _hold(self, batch: list[Line]) -> list[Line]:
        self.scan(self._held)
        self._held = batch
        return batch
