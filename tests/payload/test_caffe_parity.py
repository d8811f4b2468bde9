"""The payload against real Caffe, on Caffe's own net and solver files. `pytest -s` prints the differences."""

import dataclasses
import gzip
import math
import os
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from rocm_accept.payload import caffemodel, classify, datasets, evaluate, nets, picture, solver, train
from tests.payload.programs import run

CPU = torch.device("cpu")
STEPS = 20
RECIPES = {"lenet": ("mnist", solver.LENET_SOLVER), "cifar10_quick": ("cifar10", solver.CIFAR10_QUICK_SOLVER)}
# Of an update's length. A near tie in a pooling or a ReLU now and then sends one gradient another way.
USUAL_DIFFERENCE, RARE_DIFFERENCE = 1e-4, 1e-2


def in_caffe(engine, folder, command):
    blas = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    output = engine.client.containers.run(
        engine.pycaffe_image(),
        ["sh", "-ec", command],
        volumes={str(folder): {"bind": "/job", "mode": "rw"}},
        working_dir="/job",
        user=os.getuid(),
        environment={"GLOG_minloglevel": "2", "HOME": "/job", "OPENBLAS_NUM_THREADS": "1"} | blas,
        network_mode="none",
        remove=True,
    )
    return output.decode()


def write_small_mnist(shared, folder, count=1000):
    """Fewer pictures than the steps use, so that a batch wraps around the end."""
    folder.mkdir(parents=True)
    for path in (shared / "data/mnist").glob("*.gz"):
        whole = gzip.decompress(path.read_bytes())
        end = 16 + count * 28 * 28 if "images" in path.name else 8 + count
        (folder / path.stem).write_bytes(whole[:4] + struct.pack(">I", count) + whole[8:end])


def write_blocky_cifar10(folder):
    folder.mkdir(parents=True)
    dice = np.random.default_rng(1)
    blocks = dice.integers(0, 200, (10_000, 3, 4, 4), np.uint8).repeat(8, axis=2).repeat(8, axis=3)
    pixels = (blocks + dice.integers(0, 56, blocks.shape, np.uint8)).reshape(10_000, -1)
    np.hstack([dice.integers(0, 10, (10_000, 1), np.uint8), pixels]).tofile(folder / "test_batch.bin")
    for number in range(1, 6):
        (folder / f"data_batch_{number}.bin").symlink_to("test_batch.bin")


@pytest.fixture(scope="module")
def trained(engine, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("caffe")
    write_small_mnist(shared, folder / "inputs/mnist")
    write_blocky_cifar10(folder / "inputs/cifar10")
    shutil.copy(Path(__file__).with_name("caffe_oracle.py"), folder)
    in_caffe(engine, folder, f"python3 caffe_oracle.py {STEPS}; rm -r examples")
    yield folder
    shutil.rmtree(folder)


def weights_at(folder, name, step):
    return caffemodel.read(folder / f"{name}_iter_{step}.caffemodel").weights_for(nets.TRAINABLE[name], CPU)


def differences(folder, name, settings, steps=STEPS):
    """Each step starts from Caffe's weights and momentum. Gives the loss's difference and the worst update's."""
    net, caffe = nets.TRAINABLE[name], np.load(folder / f"{name}.npz")
    batches = datasets.load(RECIPES[name][0], folder / "inputs", CPU)[0].batches(net.batch_size)
    for step in range(1, steps + 1):
        weights = train.fastest_layout(weights_at(folder, name, step - 1))
        history = solver.empty_history(weights)
        places = [(layer, index) for layer in weights for index in (0, 1)]
        for layer, index in places if step > 1 else ():
            history[layer][index].copy_(torch.from_numpy(caffe[f"history/{step - 1}/{layer}/{index}"]))
        loss = solver.step(net, settings, step - 1, weights, history, next(batches))
        after, updates = weights_at(folder, name, step), []
        for layer, index in places:
            update = torch.from_numpy(caffe[f"history/{step}/{layer}/{index}"])
            rounding = 2**-24 * after[layer][index].norm()
            weights_apart = weights[layer][index].detach().dist(after[layer][index]) - rounding
            updates.append(float(max(history[layer][index].dist(update), weights_apart) / update.norm()))
        yield abs(float(loss) / float(caffe[f"loss/{step}"]) - 1), max(updates)


def check_training(folder, name):
    losses, updates = np.transpose(list(differences(folder, name, RECIPES[name][1])))
    print(f"{name}: loss {losses.max():.1e}; updates: median {np.median(updates):.1e}, worst {updates.max():.1e}")
    assert losses.max() < 1e-5
    assert np.median(updates) < USUAL_DIFFERENCE
    assert updates.max() < RARE_DIFFERENCE


def check_that_weight_decay_matters(folder, name):
    without = dataclasses.replace(RECIPES[name][1], weight_decay=0)
    updates = [update for _, update in differences(folder, name, without, steps=5)]
    print(f"{name} without weight decay: at least {min(updates):.1e}")
    assert min(updates) > 3 * USUAL_DIFFERENCE


def check_start(folder, name):
    ours = nets.TRAINABLE[name].initial_weights(1, CPU)
    for layer, (weight, bias) in weights_at(folder, name, 0).items():
        assert float(ours[layer][0].std()) == pytest.approx(float(weight.std()), rel=0.1)
        assert float(ours[layer][0].abs().max()) == pytest.approx(float(weight.abs().max()), rel=0.3)
        assert torch.equal(ours[layer][1], bias)


def check_evaluation(folder, name, checkpoint, capfd):
    shutil.rmtree("inputs/checkpoint", ignore_errors=True)
    Path("inputs/checkpoint").mkdir()
    shutil.copy(folder / checkpoint, "inputs/checkpoint")
    log = run(evaluate, f"--device cpu --data {RECIPES[name][0]} --test-iterations 5", capfd)
    assert log.values("test/accuracy") + log.values("test/loss") == pytest.approx(
        np.load(folder / f"{name}.npz")["test"], rel=1e-5
    )


# One test, so that parallel workers do not each train in Caffe.
def test_training_is_caffes(trained, monkeypatch, capfd):
    monkeypatch.chdir(trained)
    for name in RECIPES:
        check_evaluation(trained, name, f"{name}_iter_{STEPS}.caffemodel", capfd)
    check_evaluation(trained, "lenet", "lenet_v1.caffemodel", capfd)
    for name in RECIPES:
        check_start(trained, name)
        check_training(trained, name)
        check_that_weight_decay_matters(trained, name)


def generate_caffenet():
    """Activations keep the size of pixels up to the last layer, so that LRN matters, and no class takes all."""
    generator, weights = torch.Generator().manual_seed(1), {}
    for layer, shape in nets.CAFFENET.walk():
        if shapes := layer.parameter_shapes(shape):
            weight, bias = (torch.randn(size, generator=generator) for size in shapes)
            gain = 0.08 if layer.name == "fc8" else 1
            weights[layer.name] = weight.mul_(gain * math.sqrt(2 / weight[0].numel())), bias * gain
    for path in (classify.WEIGHTS, classify.MEAN, Path("inputs/cat/cat.jpg")):
        path.parent.mkdir(parents=True)
    caffemodel.write(classify.WEIGHTS, nets.CAFFENET, weights)
    mean = torch.tensor([104.0, 117.0, 123.0]).view(1, 3, 1, 1) + 20 * torch.randn(1, 3, 256, 256, generator=generator)
    classify.MEAN.write_bytes(caffemodel.encode_blob(mean))
    classify.CLASSES.write_text("".join(f"n{number:08} thing {number}, object\n" for number in range(1000)))


def test_caffenet_is_caffes(engine, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    generate_caffenet()
    net = "/opt/caffe/models/bvlc_reference_caffenet/deploy.prototxt"
    printed = in_caffe(
        engine,
        tmp_path,
        "cp /opt/caffe/examples/images/cat.jpg inputs/cat; "
        f"classification {net} {classify.WEIGHTS} {classify.MEAN} {classify.CLASSES} inputs/cat/cat.jpg",
    )
    rows = re.findall(r'(\d\.\d{4}) - "(\S+) (.*)"', printed)
    theirs = pytest.approx([float(row[0]) for row in rows], abs=6e-5)  # Caffe prints four decimals.

    ours = run(classify, "--device cpu", capfd).samples("top5/probability")
    monkeypatch.setattr(
        picture, "resize", lambda pixels, *size: np.array(Image.fromarray(pixels).resize(size, Image.BILINEAR))
    )
    with_pillows_resize = run(classify, "--device cpu", capfd).values("top5/probability")
    classify.WEIGHTS.unlink()

    print(printed, [sample.value for sample in ours], with_pillows_resize)
    assert [dict(sample.metadata) for sample in ours] == [
        {"rank": rank, "class": row[1], "label": row[2]} for rank, row in enumerate(rows, 1)
    ]
    assert [sample.value for sample in ours] == theirs
    assert ours[4].value > 0.01
    assert with_pillows_resize != theirs
