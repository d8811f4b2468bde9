"""Tests a trained net: the one .caffemodel in inputs/checkpoint, written by either family."""

from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from . import arguments, caffemodel, datasets, device, emit
from .layers import softmax_loss
from .nets import TRAINABLE, Net, Weights

TEST_BATCH_SIZE = 100


def score(net: Net, weights: Weights, batches: datasets.Batches, iterations: int) -> tuple[Tensor, Tensor]:
    """Which answers were right, and the mean loss."""
    right, losses = [], []
    with torch.no_grad():
        for images, labels in islice(batches, iterations):
            scores = net.forward(images, weights)
            # A tie or a NaN is no right answer, though argmax would pick a class.
            beaten = (scores < scores.gather(1, labels[:, None])).sum(dim=1)
            right.append(beaten == scores.shape[1] - 1)
            losses.append(softmax_loss(scores, labels))
    return torch.cat(right), torch.stack(losses).mean()


def emit_score(right: Tensor, loss: Tensor, **metadata: emit.Scalar) -> None:
    # Divided in Python: 9,900 of 10,000 in float32 is a little over 0.99, and would pass that mark.
    emit.sample("test/accuracy", int(right.sum()) / len(right), **metadata, net=0)
    emit.sample("test/loss", loss.item(), **metadata, net=0)


def require_fit(net: Net, data: str) -> None:
    if net.input_shape != datasets.IMAGE_SHAPES[data]:
        raise ValueError(f"{net.name} takes pictures of {net.input_shape}; {data} has {datasets.IMAGE_SHAPES[data]}")


def load_checkpoint(folder: Path, place: torch.device) -> tuple[Net, Weights]:
    paths = sorted(folder.glob("*.caffemodel"))
    if len(paths) != 1:
        raise ValueError(f"{folder} must hold one .caffemodel, and holds {len(paths)}")
    model = caffemodel.read(paths[0])
    net = TRAINABLE.get(model.net_name.lower())
    if net is None:
        known = ", ".join(net.name for net in TRAINABLE.values())
        raise ValueError(f"{paths[0]} holds the net {model.net_name!r}, which is none of {known}")
    return net, model.weights_for(net, place)


def main(argv: list[str] | None = None) -> None:
    parser = arguments.Parser(prog="payload.evaluate", description=__doc__)
    device.add_argument(parser)
    parser.add_argument("--data", choices=list(datasets.IMAGE_SHAPES), required=True)
    parser.add_argument("--test-iterations", type=arguments.count, default=100)
    options = parser.parse_args(argv)
    emit.start()
    place = device.choose(options.device)
    with parser.reading_inputs():
        net, weights = load_checkpoint(Path("inputs/checkpoint"), place)
        require_fit(net, options.data)
        _, test = datasets.load(options.data, Path("inputs"), place)
    emit.fact("net", net.name)
    with device.watch_convolutions():
        score(net, weights, test.batches(TEST_BATCH_SIZE), 1)
    right, loss = score(net, weights, test.batches(TEST_BATCH_SIZE), options.test_iterations)
    device.report(right, loss)
    emit_score(right, loss)
    emit.done()


if __name__ == "__main__":
    main()
