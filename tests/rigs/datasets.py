"""Data folders that stand in for downloads which tests cannot make. None of them is the published data."""

import base64
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.rigs.engine import CACHE, locked


@pytest.fixture(scope="session")
def cifar_dir(shared):
    """The JPEG copy of CIFAR-10, in the published binary format."""
    folder = CACHE / "cifar10-jpeg"
    with locked(folder.name):
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(dir=CACHE))
            subprocess.run([sys.executable, shared / "data/cifar10-jpeg/to_binary.py", partial], check=True)
            partial.chmod(0o755)
            partial.rename(folder)
    return folder


@pytest.fixture(scope="session")
def caffenet_dir(engine, tmp_path_factory):
    """Untrained CaffeNet weights, a flat mean picture, made-up class names, and the cat from Caffe's examples."""
    import torch

    from rocm_accept.payload import caffemodel
    from rocm_accept.payload.nets import CAFFENET

    folder = tmp_path_factory.mktemp("caffenet")
    folder.chmod(0o755)
    weights = CAFFENET.initial_weights(1, torch.device("cpu"))
    caffemodel.write(folder / "bvlc_reference_caffenet.caffemodel", CAFFENET, weights)
    mean = torch.tensor([104.0, 117.0, 123.0]).view(1, 3, 1, 1).expand(1, 3, 256, 256)
    (folder / "imagenet_mean.binaryproto").write_bytes(caffemodel.encode_blob(mean))
    (folder / "synset_words.txt").write_text("".join(f"n{number:08} class {number}\n" for number in range(1000)))
    read_cat = ["base64", "/opt/caffe/examples/images/cat.jpg"]
    encoded = engine.client.containers.run(engine.caffe_image(), read_cat, network_mode="none", remove=True)
    (folder / "cat.jpg").write_bytes(base64.b64decode(encoded))
    return folder
