"""Runs inside the Caffe image: trains the guide's nets from Caffe's own files and keeps the state after each step."""

import shutil
import subprocess
import sys
from pathlib import Path

import caffe
import numpy as np
from caffe.proto import caffe_pb2
from google.protobuf import text_format

ROOT = Path("/opt/caffe")
STEPS = int(sys.argv[1])


def make_databases():
    for example in ("mnist", "cifar10"):
        shutil.copytree(ROOT / "examples" / example, f"examples/{example}")
    for files, database in (("train", "train"), ("t10k", "test")):
        sources = [f"inputs/mnist/{files}-images-idx3-ubyte", f"inputs/mnist/{files}-labels-idx1-ubyte"]
        subprocess.run(["convert_mnist_data", *sources, f"examples/mnist/mnist_{database}_lmdb"], check=True)
    subprocess.run(["convert_cifar_data", "inputs/cifar10", "examples/cifar10", "lmdb"], check=True)
    mean = ["examples/cifar10/cifar10_train_lmdb", "examples/cifar10/mean.binaryproto"]
    subprocess.run(["compute_image_mean", *mean], check=True)


def train(name, solver_file):
    settings = text_format.Parse(Path(solver_file).read_text(), caffe_pb2.SolverParameter())
    settings.solver_mode, settings.snapshot_format = settings.CPU, settings.BINARYPROTO
    settings.random_seed, settings.test_initialization, settings.snapshot_prefix = 1, False, name
    Path("solver.prototxt").write_text(str(settings))
    solver = caffe.SGDSolver("solver.prototxt")
    solver.snapshot()
    record = {}
    for step in range(1, STEPS + 1):
        solver.step(1)
        solver.snapshot()
        record[f"loss/{step}"] = solver.net.blobs["loss"].data.copy()
        state = caffe_pb2.SolverState.FromString(Path(f"{name}_iter_{step}.solverstate").read_bytes())
        histories = iter(state.history)
        for layer, blobs in solver.net.params.items():
            for index, blob in enumerate(blobs):
                record[f"history/{step}/{layer}/{index}"] = np.float32(next(histories).data).reshape(blob.data.shape)
    tester = solver.test_nets[0]
    tester.share_with(solver.net)
    record["test"] = np.mean(
        [[float(out["accuracy"]), float(out["loss"])] for out in (tester.forward() for _ in range(5))], axis=0
    )
    np.savez(name, **record)


def write_old_format(source, target):
    """As the published CaffeNet is stored: V1 layers, whose blobs have four sides."""
    new, old = caffe_pb2.NetParameter.FromString(Path(source).read_bytes()), caffe_pb2.NetParameter()
    old.name = new.name
    for layer in new.layer:
        copy = old.layers.add(name=layer.name, bottom=layer.bottom, top=layer.top, blobs_lr=[1, 2], weight_decay=[1, 0])
        for blob in layer.blobs:
            num, channels, height, width = ([1, 1, 1, *blob.shape.dim])[-4:]
            copy.blobs.add(num=num, channels=channels, height=height, width=width, data=blob.data)
    Path(target).write_bytes(old.SerializeToString())


make_databases()
train("lenet", "examples/mnist/lenet_solver.prototxt")
train("cifar10_quick", "examples/cifar10/cifar10_quick_solver.prototxt")
write_old_format(f"lenet_iter_{STEPS}.caffemodel", "lenet_v1.caffemodel")
