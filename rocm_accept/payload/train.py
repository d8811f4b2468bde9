"""Trains one of the nets as `caffe train` would, and prints the same metrics."""

import argparse
import dataclasses
import math
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from . import arguments, caffemodel, datasets, device, emit, evaluate
from .layers import softmax_loss
from .nets import CIFAR10_QUICK, TRAINABLE, Net, Weights
from .solver import CIFAR10_QUICK_SOLVER, LENET_SOLVER, POLICIES, Solver, empty_history, step

CHECKPOINT = Path("outputs/model.caffemodel")


@dataclass(frozen=True)
class Schedule:
    iterations: int
    batch_size: int
    display: int
    test_interval: int
    test_iterations: int
    stop_loss: float


class Training:
    def __init__(
        self,
        net: Net,
        solver: Solver,
        schedule: Schedule,
        weights: Weights,
        data: tuple[datasets.Split, datasets.Split],
    ) -> None:
        self.net, self.solver, self.schedule, self.weights = net, solver, schedule, weights
        self.history = empty_history(weights)
        self.train_batches = data[0].batches(schedule.batch_size)
        self.test_batches = data[1].batches(evaluate.TEST_BATCH_SIZE)
        self.place = data[0].pixels.device

    def run(self) -> str:
        """Returns why it stopped."""
        schedule = self.schedule
        losses: list[Tensor] = []
        clock = time.perf_counter()
        for iteration in range(schedule.iterations):
            if iteration % schedule.test_interval == 0:
                clock += self._test(iteration)
            losses.append(self._step(iteration) if iteration else self._first_step())
            # Losses stay on the device between displays, so that the CPU never holds the GPU up.
            if iteration % schedule.display == 0:
                mean_loss = self._display(iteration, losses, clock)
                if not math.isfinite(mean_loss):
                    return "diverged"
                if iteration and mean_loss < schedule.stop_loss:
                    return self._finish(iteration + 1, "converged")
                losses, clock = [], time.perf_counter()
        return self._finish(schedule.iterations, "iteration limit")

    def _step(self, iteration: int) -> Tensor:
        return step(self.net, self.solver, iteration, self.weights, self.history, next(self.train_batches))

    def _first_step(self) -> Tensor:
        with device.watch_convolutions():
            loss = self._step(0)
        device.report(loss, *(blob for blobs in self.weights.values() for blob in blobs))
        return loss

    def _display(self, iteration: int, losses: list[Tensor], clock: float) -> float:
        mean_loss = torch.stack(losses).mean().item()
        speed = len(losses) * self.schedule.batch_size / (time.perf_counter() - clock)
        emit.sample("train/loss", losses[-1].item() if math.isfinite(mean_loss) else mean_loss, iteration=iteration)
        emit.sample("train/lr", self.solver.rate(iteration), iteration=iteration)
        # The first step waits for MIOpen to find and compile its kernels.
        emit.sample("train/speed", speed, "images/s", iteration=iteration, **({} if iteration else {"warmup": True}))
        return mean_loss

    def _test(self, iteration: int) -> float:
        """Returns the seconds taken, which are no part of the training speed."""
        device.synchronize(self.place)
        began = time.perf_counter()
        score = evaluate.score(self.net, self.weights, self.test_batches, self.schedule.test_iterations)
        evaluate.emit_score(*score, iteration=iteration)
        return time.perf_counter() - began

    def _finish(self, iteration: int, reason: str) -> str:
        images, labels = next(self.train_batches)
        with torch.no_grad():
            loss = softmax_loss(self.net.forward(images, self.weights), labels).item()
        emit.sample("train/loss", loss, iteration=iteration)
        self._test(iteration)
        return reason if math.isfinite(loss) else "diverged"


def fastest_layout(weights: Weights) -> Weights:
    """A CPU trains twice as fast with the channels last. A GPU keeps Caffe's layout, which is MIOpen's default."""
    return {
        name: [blob.to(memory_format=torch.channels_last) if blob.ndim == 4 and blob.is_cpu else blob for blob in blobs]
        for name, blobs in weights.items()
    }


def make_parser() -> arguments.Parser:
    parser = arguments.Parser(prog="payload.train", description=__doc__)
    device.add_argument(parser)
    parser.add_argument("--data", choices=list(datasets.IMAGE_SHAPES), required=True)
    parser.add_argument("--net", type=str.lower, choices=list(TRAINABLE), required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--iterations", type=arguments.count, required=True)
    parser.add_argument("--display", type=arguments.count, default=100)
    parser.add_argument("--test-interval", type=arguments.count, default=500)
    parser.add_argument("--test-iterations", type=arguments.count, default=100)
    parser.add_argument("--stop-loss", type=arguments.amount, default=0, help="stop at a mean loss under this")
    recipe = parser.add_argument_group("recipe", "Each is the guide's for the net unless it is given.")
    recipe.add_argument("--lr-policy", choices=POLICIES)
    for flag in ("--batch-size", "--stepsize"):
        recipe.add_argument(flag, type=arguments.count)
    for flag in ("--learning-rate", "--momentum", "--weight-decay", "--gamma", "--power"):
        recipe.add_argument(flag, type=arguments.amount)
    return parser


def solver_for(net: Net, options: argparse.Namespace) -> Solver:
    guide = CIFAR10_QUICK_SOLVER if net is CIFAR10_QUICK else LENET_SOLVER
    given = {name: value for name in dataclasses.asdict(guide) if (value := getattr(options, name)) is not None}
    return dataclasses.replace(guide, **given)


def main(argv: list[str] | None = None) -> None:
    parser = make_parser()
    options = parser.parse_args(argv)
    emit.start()
    net = TRAINABLE[options.net]
    solver = solver_for(net, options)
    options.batch_size = options.batch_size or net.batch_size
    schedule = Schedule(**{field.name: getattr(options, field.name) for field in dataclasses.fields(Schedule)})
    emit.facts({"net": net.name, "seed": options.seed, **dataclasses.asdict(solver), **dataclasses.asdict(schedule)})
    place = device.choose(options.device)
    with parser.reading_inputs():
        evaluate.require_fit(net, options.data)
        data = datasets.load(options.data, Path("inputs"), place)
    weights = fastest_layout(net.initial_weights(options.seed, place))
    emit.fact("stop_reason", Training(net, solver, schedule, weights, data).run())
    CHECKPOINT.parent.mkdir(exist_ok=True)
    caffemodel.write(CHECKPOINT, net, weights)
    emit.fact("checkpoint", str(CHECKPOINT))
    emit.done()


if __name__ == "__main__":
    main()
