import re

import pytest

from rocm_accept.validators.caffe import reader
from rocm_accept.validators.caffe.glog import Clock
from rocm_accept.validators.model import End
from tests.validators.judging import facts_of, of, own_log, read, records

TRAIN = own_log("train")
FATAL = "F1225 09:37:05.300000     8 syncedmem.cpp:56] Check failed: out of memory\n"


def test_a_whole_run():
    reading = read(TRAIN)
    assert (reading.ending.kind, reading.attempts) == (End.COMPLETED, 1)
    assert facts_of(reading) == {
        "device": "cpu",
        "device_vendor": "cpu",
        "net": "Tiny",
        "iterations": 2000,
        "batch_size": 8,
        "learning_rate": 0.1,
        "lr_policy": "fixed",
        "momentum": 0.9,
        "seed": 1,
    }
    assert [sample.metadata["iteration"] for sample in of(reading, "train/loss")] == [0, 500, 1000, 1500, 2000]
    assert TRAIN.splitlines()[of(reading, "test/accuracy")[-1].line - 1].endswith("accuracy = 1")


def test_printed_speed_leaves_out_the_first_line_and_marks_warm_up():
    speeds = of(read(TRAIN), "train/speed")
    assert [(s.metadata["iteration"], s.metadata.get("warmup")) for s in speeds] == [
        (500, True),
        (1000, None),
        (1500, None),
    ]
    assert (speeds[-1].value, speeds[-1].unit) == (62500 * 8, "images/s")


def test_speed_comes_from_time_stamps_where_none_is_printed():
    speeds = of(read(re.sub(r" \(\S+ iter/s[^)]*\)", "", TRAIN)), "train/speed")
    assert speeds[2].metadata == {"iteration": 1500}
    assert speeds[2].value == pytest.approx(8 * 500 / (0.214591 - 0.205924), rel=1e-4)


def test_a_resumed_run_is_one_attempt():
    reading = read(own_log("resumed"))
    assert (reading.ending.kind, reading.attempts) == (End.COMPLETED, 1)
    assert facts_of(reading)["resumed_from"] == "tiny_iter_1000.solverstate"
    assert [sample.metadata["iteration"] for sample in of(reading, "train/speed")] == [1500]


def test_an_interrupted_run_is_unfinished_although_it_says_done():
    log = own_log("interrupted")
    assert log.endswith("Optimization Done.\n")
    assert read(log).ending.kind is End.CUT_OFF


def test_a_wrapper_may_stop_a_run_that_converged():
    log, reason = own_log("interrupted"), records({"fact": "stop_reason", "value": "converged"})
    assert read(log + reason).ending.kind is End.COMPLETED
    assert facts_of(read(log + reason))["iterations"] == 60000
    assert read(reason + log).ending.kind is End.CUT_OFF


@pytest.mark.parametrize(
    ("name", "metric", "value"), [("test", "test/loss", 0.00781683), ("time", "layer/time", 0.001)]
)
def test_the_tools_are_complete_only_with_their_last_line(name, metric, value):
    log = own_log(name)
    assert (read(log).ending.kind, of(read(log), metric)[-1].value) == (End.COMPLETED, value)
    assert read("".join(log.splitlines(keepends=True)[:-1])).ending.kind is End.CUT_OFF


@pytest.mark.parametrize(
    "first", [TRAIN.replace("0.0132605", "nan"), TRAIN[:900] + "\n" + FATAL, FATAL, own_log("time")]
)
def test_only_the_last_attempt_counts(first):
    reading = read(first + TRAIN)
    assert (reading.ending.kind, reading.attempts, len(of(reading, "train/loss"))) == (End.COMPLETED, 2, 5)


@pytest.mark.parametrize(
    "start", ["Use CPU", "Initializing solver", "Solving", "Iteration 0, Testing", "Iteration 500"]
)
def test_a_good_attempt_does_not_cover_for_a_later_one(start):
    line = next(line for line in TRAIN.splitlines() if start in line)
    assert read(f"{TRAIN}{line}\n").ending.kind is End.CUT_OFF


@pytest.mark.parametrize(
    "text",
    [
        FATAL,
        "Segmentation fault (core dumped)\n",
        "./train.sh: line 4:  8073 Killed                  caffe train\n",
        "error: 'hipErrorUnknown'(1030) at src/caffe/syncedmem.cpp:71\n",
    ],
)
def test_a_crash_after_the_last_result_is_a_crash(text):
    assert read(TRAIN + text).ending.kind is End.CRASHED


@pytest.mark.parametrize(
    "bad", ["nan", "-nan", "inf", "-inf", "87.3365", "87.336", "1.#QNAN", "-1.#IND", "-nan(ind)", "1.#INF"]
)
@pytest.mark.parametrize("good", ["0.0132605", "0.0132606", "0.0181285"])
def test_divergence_in_any_loss_or_output(good, bad):
    assert read(TRAIN.replace(good, bad)).ending.kind is End.DIVERGED


@pytest.mark.parametrize(("good", "odd"), [("0.0132605", "87.3"), ("0.0132605", "187.3365"), ("41666.7", "-nan")])
def test_look_alikes_of_divergence(good, odd):
    assert read(TRAIN.replace(good, odd)).ending.kind is End.COMPLETED


@pytest.mark.parametrize(("signal", "ending"), [("SIGTERM", End.CUT_OFF), ("SIGSEGV", End.CRASHED)])
def test_being_stopped_is_no_crash(signal, ending):
    report = f"*** Aborted at 1 (unix time) ***\nPC: @ 0x0\n*** {signal} (@0x1) received by PID 8; stack trace: ***\n"
    assert read(TRAIN + report).ending.kind is ending


def test_one_rank_finishing_does_not_finish_another():
    other = "I1225 09:37:05.214591    99 solver.cpp:239] Iteration 1500, loss = 0.01\n"
    lines = TRAIN.splitlines(keepends=True)
    assert read("".join([*lines[:-4], other, *lines[-4:]])).ending.kind is End.CUT_OFF


def test_a_step_of_the_schedule_is_no_progress():
    step = "I1225 09:37:05.3     8 sgd_solver.cpp:46] MultiStep Status: Iteration 5000, step = 1\n"
    assert read(TRAIN + step).samples == read(TRAIN).samples


def test_the_batch_size_counts_every_gpu():
    log = TRAIN.replace("Use CPU.", "Using GPUs 0, 1\nI1225 09:37:05.1     8 caffe.cpp:209] GPU 0: Vega 20")
    facts = facts_of(read(log))
    assert (facts["batch_size"], facts["device"], facts["device_vendor"]) == (16, "gpu", "amd")


def test_caffe_outranks_its_wrapper_whose_records_outlive_an_attempt():
    wrapper = records(
        {"fact": "device", "value": "gpu"}, {"fact": "gfx", "value": "gfx906"}, {"metric": "own", "value": 2}
    )
    for log in (wrapper + TRAIN + TRAIN, TRAIN + wrapper):
        reading = read(log)
        assert (facts_of(reading)["device"], facts_of(reading)["gfx"]) == ("cpu", "gfx906")
        assert [sample.value for sample in of(reading, "own")] == [2]


def test_a_wrapper_cannot_finish_for_caffe():
    assert read(TRAIN[:-300] + "\n" + records({"event": "done"})).ending.kind is End.CUT_OFF


def test_asking_for_one_metric_hides_no_divergence():
    reading = read(TRAIN.replace("0.0132606", "nan"), lambda lines: reader.read(lines, wanted={"test/accuracy"}))
    assert reading.ending.kind is End.DIVERGED
    assert of(reading, "test/accuracy") == of(read(TRAIN), "test/accuracy")


@pytest.mark.parametrize("days", [["0228", "0301", "0302"], ["0228", "0229", "0301"], ["1230", "1231", "0101"]])
def test_days_with_no_year_follow_each_other(days):
    clock = Clock()
    first, second, third = (clock.time(f"{day} 12:00", "00.0") for day in days)
    assert second - first == third - second == 86400
