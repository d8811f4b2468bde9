"""Signs, common to every format, that a run crashed or diverged."""

import math
import re

from .model import End, Ending

_TRACEBACK = "Traceback (most recent call last):"
_FATAL = re.compile(
    r"Memory access fault by GPU"
    r"|\*\*\* (?:Aborted at \d|SIG[A-Z]+ |Check failure stack trace)"
    r"|terminate called (?:after|without)"
    r"|Fatal Python error:"
    r"|HW Exception by GPU"
    r"|error: '[^']{0,200}'\(\d+\) at "
    r"|error while loading shared libraries"
    r"|\(core dumped\)"
)
# What a shell says of a child that a signal ended.
_SIGNALLED = re.compile(
    r"(?:\S+: line \d+: +\d+ )?(?:Segmentation fault|Bus error|Illegal instruction|Floating point exception"
    r"|Aborted|Killed)(?:$|\s\s)"
)
# A scheduler or a person ended the run. glog and Python announce that as they do a crash.
_STOPPED = re.compile(r"\*\*\* SIG(?:TERM|INT|HUP) |KeyboardInterrupt")
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(?:Error|Exception|Interrupt|Exit)\w*(?::|$)")
_LONGEST_DETAIL = 300


class CrashWatch:
    """Keeps the first sign of a crash among the lines that it is shown."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        # The sign is only a traceback, which a program may print and survive.
        self.in_python = False

    def see(self, number: int, text: str) -> None:
        if self.ending and self.ending.detail.startswith(("*** Aborted at", _TRACEBACK)) and _STOPPED.match(text):
            self.ending = Ending(End.CUT_OFF, f"something stopped it: {text[:_LONGEST_DETAIL]}", number)
        if self.ending and not self.in_python:
            return
        if _FATAL.search(text) or _SIGNALLED.match(text):
            self.ending, self.in_python = crashed(text, number), False
        elif self.ending is None and _TRACEBACK in text:
            self.ending, self.in_python = crashed(_TRACEBACK, number), True
        elif self.ending and self.ending.detail == _TRACEBACK and _EXCEPTION.match(text):
            self.ending = crashed(text, number)


def crashed(text: str, number: int) -> Ending:
    return Ending(End.CRASHED, text.strip()[:_LONGEST_DETAIL], number)


def has_diverged(value: float) -> bool:
    # Caffe's softmax loss clamps a probability at FLT_MIN, so a net full of NaN reports -log(FLT_MIN) = 87.3365.
    return not math.isfinite(value) or 87.336 <= value < 87.337


def diverged(metric: str, value: float, iteration: object, number: int) -> Ending:
    where = "" if iteration is None else f" at iteration {iteration}"
    meaning = ", the value that Caffe's softmax loss takes when its input is NaN" if math.isfinite(value) else ""
    return Ending(End.DIVERGED, f"{metric} is {value:g}{where}{meaning}", number)
