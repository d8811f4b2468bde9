"""The quickstart's own outputs pass, and each way of nearly being them does not."""

import pytest

from rocm_accept.validators.model import Outcome
from tests.validators.judging import builtin, judge_log, passes, records, shared_log


@pytest.mark.parametrize(
    ("number", "name"), [(1, "mnist"), (2, "cifar10"), (3, "caffenet"), (7, "mnist"), (20, "mnist"), (21, "cifar10")]
)
def test_good_logs_pass(shared, number, name):
    assert passes(shared_log(shared, number), builtin(name))


def test_an_excerpt_passes_with_a_note_unless_the_recipe_is_demanded(shared):
    log = shared_log(shared, 1)
    recipe = judge_log(log, builtin("mnist"))["w.recipe"]
    assert (recipe.outcome, "batch_size" in recipe.summary) == (Outcome.WARNING, True)
    assert judge_log(log, builtin("mnist"), demand_recipe=True)["w.recipe"].outcome is Outcome.INCONCLUSIVE
    assert judge_log(shared_log(shared, 20), builtin("mnist"), demand_recipe=True)["w.recipe"].outcome is Outcome.PASS


@pytest.mark.parametrize(
    ("accuracy", "outcome", "near_miss"),
    [
        ("0.9901", Outcome.PASS, False),
        ("0.99", Outcome.FAIL, True),
        ("0.990001", Outcome.FAIL, True),
        ("0.988", Outcome.FAIL, True),
        ("0.9879", Outcome.FAIL, False),
        ("1.001", Outcome.FAIL, False),
        ("3e+38", Outcome.FAIL, False),
    ],
)
def test_the_edge_of_the_mark(shared, accuracy, outcome, near_miss):
    finding = judge_log(shared_log(shared, 1).replace("0.9917", accuracy), builtin("mnist"))["w.accuracy"]
    assert (finding.outcome, finding.near_miss, finding.line) == (outcome, near_miss, 12)


def test_a_good_accuracy_at_an_earlier_iteration_only(shared):
    log = shared_log(shared, 1).replace("0.9917", "0.5").replace("0.1296", "0.9917")
    assert judge_log(log, builtin("mnist"))["w.accuracy"].outcome is Outcome.FAIL
    untested = "".join(line for line in log.splitlines(keepends=True) if "accuracy = 0.5" not in line)
    assert judge_log(untested, builtin("mnist"))["w.accuracy"].outcome is Outcome.INCONCLUSIVE


@pytest.mark.parametrize("bad", ["nan", "inf", "87.3365"])
@pytest.mark.parametrize("good", ["2.49735", "2.42257", "0.1296", "0.00258486", "0.0269806"])
def test_divergence_anywhere_fails(shared, good, bad):
    assert judge_log(shared_log(shared, 1).replace(good, bad), builtin("mnist"))["w.completed"].outcome is Outcome.FAIL


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("batch_size: 64", "batch_size: 256", "batch_size is 256, not 64"),
        ("base_lr: 0.01", "base_lr: 0.02", "learning_rate is 0.02, not 0.01"),
        ("max_iter: 10000", "max_iter: 10000\niter_size: 4", "batch_size is 256"),
        ("max_iter: 10000", "max_iter: 20000", "iterations is 20000"),
        ("Solving LeNet", "Solving ResNet", "net is ResNet"),
        ("max_iter: 10000", 'max_iter: 10000\nweights: "good.caffemodel"', "finetuned_from is good.caffemodel"),
    ],
)
def test_the_mark_met_by_other_means(shared, old, new, named):
    findings = judge_log(shared_log(shared, 20).replace(old, new), builtin("mnist"))
    assert (findings["w.accuracy"].outcome, findings["w.recipe"].outcome) == (Outcome.PASS, Outcome.FAIL)
    assert named in findings["w.recipe"].summary


def test_no_near_miss_beside_another_failure(shared):
    log = shared_log(shared, 1).replace("0.9917", "0.9899") + "Segmentation fault\n"
    assert not judge_log(log, builtin("mnist"))["w.accuracy"].near_miss


@pytest.mark.parametrize(
    ("number", "name"), [(2, "mnist"), (21, "mnist"), (20, "cifar10"), (1, "caffenet"), (3, "mnist")]
)
def test_another_workloads_log(shared, number, name):
    assert not passes(shared_log(shared, number), builtin(name))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [("0.3134", "0.3185", "rank 1"), ("0.0715", "nan", "rank 5"), ("n02124075", "n02124076", "rank 3")],
)
def test_a_wrong_class_or_probability(shared, old, new, named):
    finding = judge_log(shared_log(shared, 3).replace(old, new), builtin("caffenet"))["w.top5"]
    assert (finding.outcome, finding.summary[:6]) == (Outcome.FAIL, named)


def test_the_edge_of_the_tolerance_is_inside(shared):
    assert passes(shared_log(shared, 3).replace("0.3134", "0.3184"), builtin("caffenet"))


@pytest.mark.parametrize("first", [1, 2, 3, 4])
def test_two_classes_swapped(shared, first):
    lines = shared_log(shared, 3).splitlines()
    lines[first], lines[first + 1] = lines[first + 1], lines[first]
    assert judge_log("\n".join(lines), builtin("caffenet"))["w.top5"].outcome is Outcome.FAIL


@pytest.mark.parametrize("name", ["mnist", "cifar10", "caffenet"])
@pytest.mark.parametrize("log", ["", "\n\n", records({"event": "start"}, {"event": "done"})])
def test_nothing_never_passes(name, log):
    assert not passes(log, builtin(name))


@pytest.mark.parametrize("name", ["digits", "evaluate"])
@pytest.mark.parametrize(("accuracy", "outcome"), [(1, Outcome.PASS), (3e38, Outcome.FAIL)])
def test_an_accuracy_over_one_is_rubbish(name, accuracy, outcome):
    log = records({"metric": "test/accuracy", "value": accuracy, "metadata": {"iteration": 150}})
    assert judge_log(log, builtin(name))["w.accuracy"].outcome is outcome
