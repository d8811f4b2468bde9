import math

import pytest

from rocm_accept.validators.model import End, InputError, Sample
from rocm_accept.validators.readers import reader_named
from tests.validators.judging import facts_of, read, records

START, DONE = {"event": "start"}, {"event": "done"}
LOSS = {"metric": "train/loss", "value": 0.5, "unit": "", "metadata": {"iteration": 3}, "timestamp": 9.5}
TRACEBACK = (
    'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nRuntimeError: HIP error: invalid device'
)


def test_records_among_other_output():
    log = records("a warning {with braces}", {"fact": "gfx", "value": "gfx942"}, START, '{"other": 1}', LOSS, DONE)
    reading = read(log)
    assert reading.samples == [Sample("train/loss", 0.5, "", {"iteration": 3}, 9.5)]
    assert (facts_of(reading), reading.ending.kind, reading.attempts) == ({"gfx": "gfx942"}, End.COMPLETED, 1)


def test_records_that_share_a_line_with_other_output():
    log = records(START, f"MIOpen(HIP): Warning {records(LOSS).strip()}{records(LOSS).strip()} more", DONE)
    assert len(read(log).samples) == 2


def test_recognised_after_a_long_preamble():
    reading = read("installing\n" * 12_000 + records(START, LOSS, DONE))
    assert (reading.ending.kind, reading.samples[0].line) == (End.COMPLETED, 12_002)


@pytest.mark.parametrize(
    ("entries", "ending", "detail"),
    [
        ([START, LOSS], End.CUT_OFF, "never said"),
        ([START, DONE, LOSS], End.CUT_OFF, "never said"),
        ([START, LOSS, DONE, START], End.CUT_OFF, "never said"),
        ([START, '{"metric": "error", "val', DONE], End.CUT_OFF, "damaged"),
        ([START, {"metric": "error", "value": None}, DONE], End.CUT_OFF, "damaged"),
        ([START, LOSS | {"value": math.nan}, LOSS, DONE], End.DIVERGED, "train/loss is nan at iteration 3"),
        ([START, LOSS | {"value": 87.3365}, DONE], End.DIVERGED, "87.3365"),
        ([START, {"metric": "train/speed", "value": 87.3365}, DONE], End.COMPLETED, ""),
        ([START, {"metric": "answer/error", "value": math.inf}, DONE], End.COMPLETED, ""),
        ([START, TRACEBACK], End.CRASHED, "RuntimeError: HIP error: invalid device"),
        ([START, "Traceback (most recent call last):", "KeyboardInterrupt"], End.CUT_OFF, "KeyboardInterrupt"),
        ([START, DONE, TRACEBACK], End.CRASHED, "RuntimeError"),
        ([START, TRACEBACK, LOSS, DONE], End.COMPLETED, ""),
        ([START, "Memory access fault by GPU node-2", DONE], End.CRASHED, "Memory access fault"),
        ([START, TRACEBACK, "Memory access fault by GPU node-2", DONE], End.CRASHED, "Memory access fault"),
        ([START, LOSS | {"value": math.nan}, START, LOSS, DONE], End.COMPLETED, ""),
    ],
)
def test_endings(entries, ending, detail):
    found = read(records(*entries)).ending
    assert (found.kind, detail in found.detail) == (ending, True)


def test_an_unknown_reader():
    with pytest.raises(InputError, match="did you mean caffe"):
        reader_named("cafe")
