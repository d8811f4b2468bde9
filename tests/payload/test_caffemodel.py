import struct

import pytest
import torch

from rocm_accept.payload import caffemodel, nets, train

CPU = torch.device("cpu")


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.caffemodel"
    caffemodel.write(path, nets.LENET, train.fastest_layout(nets.LENET.initial_weights(1, CPU)))
    return path


def test_weights_come_back_whatever_their_layout_was(saved):
    model = caffemodel.read(saved)
    assert model.net_name == "LeNet"
    torch.testing.assert_close(model.weights_for(nets.LENET, CPU), nets.LENET.initial_weights(1, CPU), rtol=0, atol=0)


def test_the_old_format_is_read_with_unpacked_numbers_too(tmp_path):
    blob = b"\x08\x01\x10\x01\x18\x01\x20\x02" + b"".join(b"\x2d" + struct.pack("<f", x) for x in (1.5, -2))
    layer = b"\x22\x02ip\x28\x0e\x32" + bytes([len(blob)]) + blob
    (tmp_path / "old").write_bytes(b"\x0a\x03Old\x12" + bytes([len(layer)]) + layer)
    model = caffemodel.read(tmp_path / "old")
    assert (model.net_name, model.blobs["ip"][0].tolist()) == ("Old", [[[[1.5, -2]]]])


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:8], lambda _: b"<!DOCTYPE html>"])
def test_a_damaged_file_is_named(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=r"model\.caffemodel is not a whole \.caffemodel"):
        caffemodel.read(saved)


def test_weights_of_another_net_are_refused(saved):
    with pytest.raises(ValueError, match=r"SmallNet needs weights .* for conv1; the file has \[\(20, 1, 5, 5\)"):
        caffemodel.read(saved).weights_for(nets.SMALLNET, CPU)


def test_a_missing_layer_is_refused(saved):
    saved.write_bytes(saved.read_bytes().replace(b"ip2", b"ip3"))
    with pytest.raises(ValueError, match=r"for ip2; the file has \[\]"):
        caffemodel.read(saved).weights_for(nets.LENET, CPU)
