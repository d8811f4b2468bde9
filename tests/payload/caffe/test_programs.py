"""The Caffe programs on Debian's Caffe."""

import pytest

from tests.rigs.scripts import caffe_with_other_device, run_in_image

DIGITS = ["--device", "cpu", "--data", "digits", "--test-iterations", 10, "--display", 50]


@pytest.fixture
def caffe(engine, tmp_path):
    def run(script, *arguments, **options):
        return run_in_image(engine.client, engine.caffe_image(), tmp_path, f"caffe/{script}", *arguments, **options)

    return run


def test_the_seed_decides_the_weights_and_the_settings_reach_caffe(caffe):
    recipe = ["--net", "SmallNet", "--iterations", 7, "--batch-size", 16, "--learning-rate", "2e-2"]
    runs = [caffe("train.sh", *DIGITS, *recipe, "--lr-policy", "fixed", "--seed", seed) for seed in (1, 1, 2)]
    first, again, other = ((run.folder / "outputs/model.caffemodel").read_bytes() for run in runs)
    assert first == again != other
    stated = {"net": "SmallNet", "iterations": 7, "batch_size": 16, "learning_rate": 0.02, "lr_policy": "fixed"}
    assert runs[0].facts("caffe").items() >= stated.items()
    tests = [sample for sample in runs[0].read("caffe").samples if sample.metric == "test/accuracy"]
    assert [sample.metadata["iteration"] for sample in tests] == [0, 7]


@pytest.mark.parametrize(
    ("flags", "reason", "ending"),
    [(["--stop-loss", 0.5], "converged", "completed"), (["--learning-rate", "1e30"], "diverged", "diverged")],
)
def test_a_training_stops_early_and_says_why(caffe, flags, reason, ending):
    run = caffe("train.sh", *DIGITS, "--net", "SmallNet", "--seed", 1, "--iterations", 20_000, *flags)
    assert (run.code, run.facts("caffe")["stop_reason"], run.read("caffe").ending.kind) == (0, reason, ending)
    assert run.read("caffe").samples[-1].metadata["iteration"] < 2000


def test_every_layer_is_timed(caffe):
    run = caffe("time.sh", "cpu", "cifar10_quick", 1)
    assert (run.code, run.objections("caffe", "caffe-time")) == (0, {})
    times = {sample.metadata.get("case"): sample.value for sample in run.read("caffe").samples}
    assert times["conv2/backward"] > times["relu2/backward"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train.sh", "--learning-rate", "0,01"], "--learning-rate: '0,01' is not a number of 0 or more"),
        (["train.sh", "--iterations", "0"], "--iterations: '0' is not a whole number above 0"),
        (["train.sh", "--device", "cpu", "--data", "mnist", "--net", "lenet", "--seed", 1], "cannot read inputs/mnist"),
        (["train.sh", *DIGITS, "--net", "cifar10_quick"], "the net cifar10_quick takes the data cifar10, not 'digits'"),
        (["time.sh", "cpu", "resnet", 1], "there is no net 'resnet'"),
        (["evaluate.sh", "cpu", "digits", 1], "inputs/checkpoint must hold one .caffemodel"),
    ],
)
def test_bad_input_is_not_blamed_on_the_machine(caffe, arguments, message):
    run = caffe(*arguments)
    assert run.code == 125
    assert run.log.startswith(f"error: {message}")


def test_a_gpu_that_caffe_cannot_use_is_a_crash_and_gives_no_evidence(caffe):
    run = caffe("steps.sh", "gpu", 1, 1)
    assert run.code not in (0, 125)
    assert "Cannot use GPU in CPU-only Caffe" in run.log
    assert "device" not in run.facts("jsonl")


def test_steps_that_differ_only_in_rounding_pass(caffe, tmp_path):
    run = caffe("steps.sh", "cpu", 1, 2, **caffe_with_other_device(tmp_path / "tree"))
    assert (run.code, run.objections("jsonl", "caffe-steps")) == (0, {})
    errors = run.values("jsonl", "steps/update-error")
    assert len(errors) == 2 * 18
    assert max(errors) > 0


def scaled(blob, factor):
    layer = f'layer {{ name: "fault" type: "Power" bottom: "{blob}" top: "{blob}" power_param {{ scale: {factor} }} }}'
    return {"net_edit": f'/^  name: "ip1"/,/^}}/s/^}}/}}\\n{layer}/'}


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        pytest.param(scaled("ip1", 1.002), "forward.LeNet", id="outputs off by a rounding of bfloat16"),
        pytest.param(
            {"net_edit": '/name: "conv2"/,/^}/s/lr_mult: 1/lr_mult: 0.95/'},
            "backward.CIFAR10_quick.conv2.weights",
            id="one gradient 5% too small",
        ),
        pytest.param({"solver_edit": "s/^momentum.*/momentum: 0/"}, "worst-step.LeNet", id="momentum lost"),
    ],
)
def test_a_wrong_step_fails(caffe, tmp_path, fault, finding):
    run = caffe("steps.sh", "cpu", 1, 1, **caffe_with_other_device(tmp_path / "tree", **fault))
    assert run.code == 0
    assert run.objections("jsonl", "caffe-steps")[f"caffe-steps.{finding}"].outcome == "fail"
