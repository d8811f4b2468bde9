"""Published logs of each fork and era give the values that their sources state."""

import math

import pytest

from rocm_accept.validators.model import End
from tests.validators.judging import facts_of, of, read, shared_log

NAN = pytest.approx(math.nan, nan_ok=True)

# The ending, the highest iteration of any sample, and the last value of each metric.
DIALECTS = {
    1: (End.COMPLETED, 10000, {"test/accuracy": 0.9917, "test/loss": 0.0269806, "train/loss": 0.00258486}),
    2: (End.COMPLETED, 4000, {"test/accuracy": 0.7124, "test/loss": 0.848089, "train/loss": 0.536751}),
    3: (End.COMPLETED, None, {"top5/probability": 0.0715}),
    4: (End.CRASHED, None, {}),
    5: (End.CRASHED, None, {}),
    6: (End.DIVERGED, 600, {"test/score_0": 0.1, "train/loss": NAN}),
    7: (End.COMPLETED, 10000, {"test/accuracy": 0.9912, "train/rate": 14.7601}),
    8: (End.CUT_OFF, 9100, {"test/accuracy": 0.1109, "train/loss": 0.0648483}),
    9: (End.CUT_OFF, 100, {"train/loss": 3.25787, "train/rate": 2.10024, "train/lr": 0.0001}),
    10: (End.CUT_OFF, None, {}),
    11: (End.CRASHED, None, {}),
    12: (End.CUT_OFF, 0, {"test/acc": 0.102865, "train/loss": 41.6012}),
    13: (End.CRASHED, None, {}),
    14: (End.DIVERGED, 2600, {"train/accuracy": 0, "train/loss": 87.3365}),
    15: (End.DIVERGED, 1560, {"test/Accuracy1": 1, "train/loss": 87.3363}),
    16: (End.DIVERGED, 100, {"test/accuracy": 0.1034, "train/loss": NAN}),
    17: (End.COMPLETED, None, {"test/accuracy": 0.7515, "test/loss": 0.758892, "batch/accuracy": 0.72}),
    18: (End.COMPLETED, 50, {"net/time": 5.54864, "benchmark/total": 277.432}),
    19: (End.CUT_OFF, 2720, {"train/lr": 0.01}),
    20: (End.COMPLETED, 10000, {"test/accuracy": 0.9909}),
    21: (End.COMPLETED, 4000, {"test/accuracy": 0.7022}),
    22: (End.COMPLETED, 0, {"test/accuracy": 0.600099, "test/top5": 0.818901}),
}


def test_every_published_log_is_listed(shared):
    assert {int(path.name[:2]) for path in (shared / "samples" / "caffe").glob("[0-9]*")} == set(DIALECTS)


@pytest.mark.parametrize("number", DIALECTS)
def test_ending_iteration_and_last_values(shared, number):
    ending, iteration, values = DIALECTS[number]
    reading = read(shared_log(shared, number))
    last = {sample.metric: sample.value for sample in reading.samples}
    iterations = [sample.metadata["iteration"] for sample in reading.samples if "iteration" in sample.metadata]
    assert (reading.ending.kind, reading.attempts, max(iterations, default=None)) == (ending, 1, iteration)
    assert {metric: last[metric] for metric in values} == values
    assert bool(last) == bool(values)


@pytest.mark.parametrize(
    ("number", "detail"),
    [
        (4, "miopenStatusUnknownError"),
        (5, "Memory access fault by GPU"),
        (6, "nan at iteration 200"),
        (11, "Check failed: status.ok()"),
        (13, "Incorrect length of history blobs"),
        (14, "87.3365 at iteration 2500"),
        (15, "87.3362 at iteration 1560"),
        (16, "nan at iteration 100"),
    ],
)
def test_the_ending_names_its_first_sign(shared, number, detail):
    assert detail in read(shared_log(shared, number)).ending.detail


@pytest.mark.parametrize(
    ("number", "facts"),
    [
        (1, {"net": "LeNet", "iterations": 10000, "learning_rate": 0.01, "device": None, "batch_size": None}),
        (2, {"net": "CIFAR10_quick", "iterations": 4000, "learning_rate": 0.001}),
        (7, {"device": "cpu", "iterations": 10000}),
        (13, {"iterations": None}),
        (18, {"device": "gpu", "device_vendor": None}),
        (20, {"net": "LeNet", "batch_size": 64, "device": "cpu", "momentum": 0.9, "weight_decay": 0.0005}),
        (21, {"net": "CIFAR10_quick", "batch_size": 100, "device": "cpu"}),
        # 128 images, twice for each update.
        (22, {"device": "gpu", "device_vendor": "nvidia", "device_name": "GeForce GTX TITAN Z", "batch_size": 256}),
    ],
)
def test_facts(shared, number, facts):
    stated = facts_of(read(shared_log(shared, number)))
    assert {name: stated.get(name) for name in facts} == facts


def test_five_classes(shared):
    rows = [(s.metadata["rank"], s.metadata["class"], s.value) for s in read(shared_log(shared, 3)).samples]
    assert rows == [
        (1, "n02123045", 0.3134),
        (2, "n02123159", 0.2380),
        (3, "n02124075", 0.1235),
        (4, "n02119022", 0.1003),
        (5, "n02127052", 0.0715),
    ]


def test_two_test_nets_stay_apart(shared):
    samples = of(read(shared_log(shared, 12)), "test/acc")
    assert [(sample.metadata["net"], sample.value) for sample in samples] == [(0, 0.0998598), (1, 0.102865)]


def test_a_training_output_named_accuracy_is_no_test(shared):
    assert not of(read(shared_log(shared, 14)), "test/accuracy")


def test_last_batch_and_mean_times(shared):
    assert of(read(shared_log(shared, 17)), "batch/accuracy")[-1].metadata == {"batch": 99}
    times = {s.metadata["case"]: s.value for s in read(shared_log(shared, 18)).samples if "case" in s.metadata}
    assert (times["forward"], times["backward"], times["conv1/backward"]) == (1.27361, 4.22636, 0.561014)


@pytest.mark.parametrize(("number", "seconds"), [(14, 873.70), (19, 165.19)])
def test_time_runs_on_over_midnight_and_new_year(shared, number, seconds):
    samples = read(shared_log(shared, number)).samples
    assert samples[-1].timestamp - samples[0].timestamp == pytest.approx(seconds, abs=0.005)


def test_a_stated_year_is_used(shared):
    assert read(shared_log(shared, 8)).samples[0].timestamp == pytest.approx(1743698455.531296, abs=1e-3)
