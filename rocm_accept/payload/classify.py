"""Prints CaffeNet's five likeliest classes for a picture, as Caffe's classification example does."""

from pathlib import Path

import torch
from torch import Tensor

from . import arguments, caffemodel, device, emit, picture
from .nets import CAFFENET

WEIGHTS = Path("inputs/caffenet/bvlc_reference_caffenet.caffemodel")
MEAN = Path("inputs/imagenet/imagenet_mean.binaryproto")
CLASSES = Path("inputs/imagenet/synset_words.txt")
CLASS_COUNT = 1000


def prepare(image: Path, mean_image: Tensor) -> Tensor:
    """The whole picture squeezed to the net's size, less one mean for each channel."""
    channels, height, width = CAFFENET.input_shape
    pixels = torch.from_numpy(picture.resize(picture.read_bgr(image), height, width)).permute(2, 0, 1)
    if mean_image.shape[-3:-2] != (channels,):
        raise ValueError(f"{MEAN} has the shape {tuple(mean_image.shape)}, and not {channels} channels")
    means = mean_image.double().reshape(channels, -1).mean(dim=1).float()
    return (pixels.contiguous().float() - means[:, None, None])[None]


def read_classes(path: Path) -> list[str]:
    classes = path.read_text(encoding="utf-8").splitlines()
    if len(classes) != CLASS_COUNT:
        raise ValueError(f"{path} names {len(classes)} classes; CaffeNet has {CLASS_COUNT}")
    return classes


def main(argv: list[str] | None = None) -> None:
    parser = arguments.Parser(prog="payload.classify", description=__doc__)
    device.add_argument(parser)
    parser.add_argument("--image", type=Path, default=Path("inputs/cat/cat.jpg"))
    options = parser.parse_args(argv)
    emit.start()
    emit.fact("net", CAFFENET.name)
    place = device.choose(options.device)
    with parser.reading_inputs():
        classes = read_classes(CLASSES)
        batch = prepare(options.image, caffemodel.read_blob(MEAN))
        weights = caffemodel.read(WEIGHTS).weights_for(CAFFENET, place)
    with device.watch_convolutions():
        probabilities = CAFFENET.forward(batch.to(place), weights)[0]
    device.report(probabilities)
    best = probabilities.cpu().topk(5)
    for rank, (probability, index) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True), 1):
        synset, _, label = classes[index].partition(" ")
        emit.sample("top5/probability", probability, rank=rank, **{"class": synset}, label=label)
    emit.done()


if __name__ == "__main__":
    main()
