"""Launches each pass of a subject, many times if asked, and checks every launch."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from .. import emit
from ..cases.draw import PRECISIONS, Draw
from ..cases.tally import Tally, reason_unsupported
from ..cases.trial import Trial, trials
from .subjects import Subject, subjects

# Launches take turns among sets of inputs. With only one, a kernel that wrote nothing would be handed the memory of
# the launch before it, with the right answer still there.
INPUT_SETS = 3


@dataclass(frozen=True)
class Round:
    subject: Subject
    precision: str
    launches: int

    @property
    def name(self) -> str:
        return f"{self.subject.net}/{self.subject.layer}/{self.subject.size}/{self.precision}"

    def labels(self, pass_name: str) -> dict[str, emit.Scalar]:
        subject = self.subject
        return {
            "case": f"{self.name}/{pass_name}",
            "net": subject.net,
            "layer": subject.layer,
            "kind": subject.kind,
            "size": subject.size,
            "precision": self.precision,
            "pass": pass_name,
        }


def rounds(device: torch.device, launches: int, full_launches: int) -> Iterator[Round]:
    """The quick ones first, so that a broken device shows within seconds."""
    for size, count in (("reduced", launches), ("full", full_launches)):
        for precision in PRECISIONS:
            # Most processors emulate 16-bit arithmetic, up to fifty times slower.
            emulated = precision != "float32" and device.type == "cpu"
            if not count or (emulated and size == "full"):
                continue
            for subject in subjects(size):
                # A step of Caffe's solver is too small for 16 bits to hold.
                if precision == "float32" or subject.kind != "solver":
                    yield Round(subject, precision, min(count, INPUT_SETS) if emulated else count)


def play(round_: Round, seed: int, device: torch.device) -> Iterator[tuple[str, Tally | str]]:
    """Each pass with its tally, or with the reason why the device has no kernel for it."""
    draw = Draw(seed, round_.name, PRECISIONS[round_.precision], device)
    sets = [trials(round_.subject.build(draw), draw) for _ in range(min(round_.launches, INPUT_SETS))]
    for name in sets[0]:
        try:
            yield name, _launch([by_pass[name] for by_pass in sets], round_.launches)
        except RuntimeError as error:
            reason = reason_unsupported(error)
            if reason is None or round_.precision == "float32":
                raise
            yield name, reason


def _launch(sets: list[Trial], count: int) -> Tally:
    tally = Tally()
    launches = [trial.start() for trial in sets]
    for number in range(count):
        turn = number % len(sets)
        launch = sets[turn].start() if sets[turn].changes_inputs else launches[turn]
        tally.check(launch.run(), sets[turn], remember=count > len(sets))
    return tally
