"""Everything that Caffe says apart from training progress: set-up, `caffe test`, `caffe time`, classification."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..model import End, Ending, Event, Sample, Scalar
from . import glog
from .attempt import Attempt, Stage


@dataclass(frozen=True, slots=True)
class Message:
    groups: tuple[str, ...]
    line: int
    time: float | None = None
    thread: str = ""


Handler = Callable[[Attempt, Message], Iterator[Event] | None]
Rule = tuple[re.Pattern[str], Stage, Handler]
# For the text after a glog head, and for lines that have none.
LOGGED: list[Rule] = []
PLAIN: list[Rule] = []

_VENDORS = {
    "nvidia": re.compile(r"NVIDIA|GeForce|Tesla|Quadro|TITAN|\b[GR]TX\b", re.IGNORECASE),
    "amd": re.compile(r"\bAMD\b|Radeon|Instinct|\bVega|\bFiji|Ellesmere|Baffin|Polaris|\bgfx\d", re.IGNORECASE),
}
_SOLVER_FACTS = {"base_lr": "learning_rate", "max_iter": "iterations", "random_seed": "seed"}


def _on(rules: list[Rule], pattern: str, stage: Stage = Stage.NOTHING) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        rules.append((re.compile(pattern), stage, handler))
        return handler

    return register


def _measured(
    attempt: Attempt, message: Message, metric: str, text: str, unit: str = "", **metadata: Scalar
) -> Iterator[Event]:
    if (value := glog.number(text)) is not None:
        if not unit:
            attempt.watch(metric, value, message.line)
        yield Sample(metric, value, unit, metadata, message.time, message.line)


@_on(LOGGED, r"Iteration (\d{1,18}), Testing net(?: \(#(\d{1,9})\))?", Stage.WORKING)
def _testing(attempt: Attempt, message: Message) -> None:
    attempt.iteration, attempt.test_net = int(message.groups[0]), int(message.groups[1] or 0)
    attempt.done = None


@_on(LOGGED, r"Test score #(\d+): (\S+)", Stage.WORKING)
def _unnamed_output(attempt: Attempt, message: Message) -> Iterator[Event]:
    index, value = message.groups
    return _measured(attempt, message, f"test/score_{index}", value, iteration=attempt.iteration, net=attempt.test_net)


@_on(LOGGED, r"Test loss: (\S+)", Stage.WORKING)
def _test_loss(attempt: Attempt, message: Message) -> Iterator[Event]:
    value = message.groups[0]
    return _measured(attempt, message, "test/total_loss", value, iteration=attempt.iteration, net=attempt.test_net)


@_on(LOGGED, r"Optimization Done\.", Stage.WORKING)
def _optimized(attempt: Attempt, message: Message) -> Iterator[Event]:
    return attempt.finish_training(message.thread, message.line)


# After Ctrl+C the `caffe` program still goes on to say "Optimization Done."
@_on(LOGGED, r"(Optimization stopped early|Test interrupted)")
def _stopped(attempt: Attempt, message: Message) -> None:
    attempt.stopped = Ending(End.CUT_OFF, f"a signal stopped the run: {message.groups[0]}", message.line)


@_on(LOGGED, r"Use CPU\.", Stage.DEVICE)
def _on_cpu(attempt: Attempt, message: Message) -> Iterator[Event]:
    yield attempt.state("device", "cpu", message.line)
    yield attempt.state("device_vendor", "cpu", message.line)


@_on(LOGGED, r"(?:Using GPUs|Use GPU with device ID) ([\d, ]+)", Stage.DEVICE)
def _on_gpu(attempt: Attempt, message: Message) -> Iterator[Event]:
    attempt.gpus = message.groups[0].count(",") + 1
    yield attempt.state("device", "gpu", message.line)


@_on(LOGGED, r"(?:GPU \d+|GPU device name): (.+)")
def _gpu_name(attempt: Attempt, message: Message) -> Iterator[Event]:
    name = message.groups[0].strip()
    yield attempt.state("device_name", name, message.line)
    if vendor := next((vendor for vendor, pattern in _VENDORS.items() if pattern.search(name)), None):
        yield attempt.state("device_vendor", vendor, message.line)


@_on(LOGGED, r"Initializing solver from parameters", Stage.SOLVER)
def _solver_dump(attempt: Attempt, message: Message) -> None:
    attempt.dump = "solver"


@_on(LOGGED, r"Creating test(?:ing)? net")
def _test_net_follows(attempt: Attempt, message: Message) -> None:
    attempt.net_was_dumped = True


@_on(LOGGED, r"Initializing net from parameters")
def _net_dump(attempt: Attempt, message: Message) -> None:
    attempt.dump, attempt.net_was_dumped = "" if attempt.net_was_dumped else "net", True


@_on(PLAIN, r'(base_lr|max_iter|random_seed|momentum|weight_decay|lr_policy|iter_size|weights): "?([^"]+)')
def _solver_setting(attempt: Attempt, message: Message) -> Iterator[Event]:
    name, text = message.groups[0], message.groups[1].strip()
    if attempt.dump != "solver":
        return
    value = int(text) if text.isdecimal() and len(text) < 20 else glog.number(text)
    if name == "iter_size":
        attempt.passes = value if isinstance(value, int) else 1
    elif name == "weights":
        yield attempt.state("finetuned_from", text, message.line)
    else:
        yield attempt.state(_SOLVER_FACTS.get(name, name), text if value is None else value, message.line)


@_on(PLAIN, r'name: "(.+)"')
def _net_name(attempt: Attempt, message: Message) -> Iterator[Event]:
    if attempt.dump == "net" and "net" not in attempt.facts:
        yield attempt.state("net", message.groups[0], message.line)


@_on(PLAIN, r"\s*batch_size: (\d{1,9})\b")
def _batch_size(attempt: Attempt, message: Message) -> Iterator[Event]:
    if attempt.dump == "net" and "batch_size" not in attempt.facts:
        yield attempt.state("batch_size", int(message.groups[0]) * attempt.passes * attempt.gpus, message.line)


@_on(LOGGED, r"(Resuming|Finetuning) from (.+)", Stage.WEIGHTS)
def _earlier_weights(attempt: Attempt, message: Message) -> Iterator[Event]:
    name = "resumed_from" if message.groups[0] == "Resuming" else "finetuned_from"
    yield attempt.state(name, message.groups[1].strip(), message.line)


@_on(LOGGED, r"Solving\b(.*)", Stage.BEGUN)
def _solving(attempt: Attempt, message: Message) -> Iterator[Event]:
    name, _, policy = message.groups[0].partition(" Learning Rate Policy: ")
    if name.strip():
        yield attempt.state("net", name.strip(), message.line)
    if policy:
        yield attempt.state("lr_policy", policy.strip(), message.line)


@_on(LOGGED, r"Learning Rate Policy: (\S+)")
def _policy(attempt: Attempt, message: Message) -> Iterator[Event]:
    yield attempt.state("lr_policy", message.groups[0], message.line)


@_on(LOGGED, r"Running for \d+ iterations|\*\*\* Benchmark begins", Stage.BEGUN)
def _tool_begins(attempt: Attempt, message: Message) -> None:
    attempt.done = None


@_on(LOGGED, r"Batch (\d{1,18}), (\S+) = (\S+)", Stage.WORKING)
def _batch_output(attempt: Attempt, message: Message) -> Iterator[Event]:
    batch, name, value = message.groups
    attempt.awaited.add(name)
    attempt.done = None
    return _measured(attempt, message, f"batch/{name}", value, batch=int(batch))


@_on(LOGGED, r"(Initial loss|Loss): (\S+)")
def _total_loss(attempt: Attempt, message: Message) -> Iterator[Event]:
    metric = "test/total_loss" if message.groups[0] == "Loss" else "benchmark/loss"
    return _measured(attempt, message, metric, message.groups[1])


@_on(LOGGED, r"(\S+) = (\S+)(?: \(\* .*)?\s*$")
def _mean_output(attempt: Attempt, message: Message) -> Iterator[Event]:
    name, value = message.groups
    if name in attempt.awaited or attempt.done:
        attempt.awaited.discard(name)
        if not attempt.awaited:
            attempt.done = attempt.done or Ending(End.COMPLETED, line=message.line)
        yield from _measured(attempt, message, f"test/{name}", value, net=0)


@_on(LOGGED, r"Iteration: (\d{1,18}) forward-backward time: (\S+) ms", Stage.WORKING)
def _timed_pass(attempt: Attempt, message: Message) -> Iterator[Event]:
    index = int(message.groups[0])
    warmup = {"warmup": True} if index == 1 else {}
    return _measured(attempt, message, "benchmark/iteration", message.groups[1], "ms", iteration=index, **warmup)


@_on(LOGGED, r"(\S+)\s+(forward|backward): (\S+) ms", Stage.WORKING)
def _layer_time(attempt: Attempt, message: Message) -> Iterator[Event]:
    layer, direction, value = message.groups
    metadata = {"case": f"{layer}/{direction}", "layer": layer, "pass": direction}
    return _measured(attempt, message, "layer/time", value, "ms", **metadata)


@_on(LOGGED, r"Average (Forward-Backward|Forward|Backward)(?: pass)?: (\S+) ms", Stage.WORKING)
def _net_time(attempt: Attempt, message: Message) -> Iterator[Event]:
    return _measured(attempt, message, "net/time", message.groups[1], "ms", case=message.groups[0].lower())


@_on(LOGGED, r"Total Time: (\S+) ms", Stage.WORKING)
def _total_time(attempt: Attempt, message: Message) -> Iterator[Event]:
    return _measured(attempt, message, "benchmark/total", message.groups[0], "ms")


@_on(LOGGED, r"\*\*\* Benchmark ends \*\*\*", Stage.WORKING)
def _benchmark_ends(attempt: Attempt, message: Message) -> None:
    attempt.done = Ending(End.COMPLETED, line=message.line)


@_on(PLAIN, r"\s*-{5,20} Prediction for (.+) -{5}", Stage.BEGUN)
def _prediction(attempt: Attempt, message: Message) -> Iterator[Event]:
    attempt.stage, attempt.rank = Stage.WORKING, 0
    yield attempt.state("image", message.groups[0], message.line)


@_on(PLAIN, r'\s*(\S+) - "([^" ]++) ?([^"]*+)"')
def _predicted_class(attempt: Attempt, message: Message) -> Iterator[Event]:
    probability, name, label = message.groups
    if (
        attempt.stage in (Stage.NOTHING, Stage.WORKING)
        and attempt.iteration is None
        and glog.number(probability) is not None
    ):
        attempt.stage, attempt.rank = Stage.WORKING, (attempt.rank or 0) + 1
        if attempt.rank == 5:
            attempt.done = Ending(End.COMPLETED, line=message.line)
        metadata: dict[str, Scalar] = {"rank": attempt.rank, "class": name, "label": label}
        yield from _measured(attempt, message, "top5/probability", probability, "", **metadata)
