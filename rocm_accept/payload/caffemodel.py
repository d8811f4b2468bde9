"""Reads and writes Caffe's weight files. The few protobuf fields needed are decoded here: images ship no protobuf."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .nets import Net, Weights

# Field numbers in caffe.proto.
NET_NAME, NET_V1_LAYER, NET_LAYER = 1, 2, 100
LAYER_NAME, LAYER_TYPE, LAYER_BLOB = 1, 2, 7
V1_LAYER_NAME, V1_LAYER_BLOB = 4, 6
BLOB_OLD_SIDES, BLOB_DATA, BLOB_SHAPE = (1, 2, 3, 4), 5, 7
SHAPE_SIDE = 1

VARINT, DELIMITED = 0, 2
FIXED_WIDTHS = {1: 8, 5: 4}


@dataclass(frozen=True)
class Model:
    net_name: str
    blobs: Weights

    def weights_for(self, net: Net, device: torch.device) -> Weights:
        """Unlike Caffe, which leaves a layer that the file lacks at random, this insists on every layer."""
        weights = {}
        for layer, input_shape in net.walk():
            if shapes := layer.parameter_shapes(input_shape):
                blobs = self.blobs.get(layer.name, ())
                found = [tuple(blob.shape) for blob in blobs]
                # Old files give every blob four sides, with ones in front.
                if [_four_sides(shape) for shape in found] != [_four_sides(shape) for shape in shapes]:
                    raise ValueError(f"{net.name} needs weights {list(shapes)} for {layer.name}; the file has {found}")
                weights[layer.name] = [blob.view(shape).to(device) for blob, shape in zip(blobs, shapes, strict=True)]
        return weights


def read(path: Path) -> Model:
    name, layers = "", {}
    try:
        for number, payload in _fields(memoryview(path.read_bytes())):
            if number == NET_NAME:
                name = str(payload, "utf-8")
            elif number in (NET_LAYER, NET_V1_LAYER):
                name_field, blob_field = (
                    (LAYER_NAME, LAYER_BLOB) if number == NET_LAYER else (V1_LAYER_NAME, V1_LAYER_BLOB)
                )
                fields = list(_fields(payload))
                layer = str(dict(fields).get(name_field, b""), "utf-8")
                layers[layer] = [_blob(part) for field, part in fields if field == blob_field]
    except ValueError as error:
        raise ValueError(f"{path} is not a whole .caffemodel: {error}") from error
    return Model(name, layers)


def read_blob(path: Path) -> Tensor:
    """A .binaryproto, such as a mean image."""
    try:
        return _blob(memoryview(path.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{path} is not a whole .binaryproto: {error}") from error


def write(path: Path, net: Net, weights: Weights) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(_field(NET_NAME, net.name.encode()))
        for layer in net.layers:
            if layer.name in weights:
                head = _field(LAYER_NAME, layer.name.encode()) + _field(LAYER_TYPE, type(layer).__name__.encode())
                blobs = b"".join(_field(LAYER_BLOB, encode_blob(blob)) for blob in weights[layer.name])
                file.write(_field(NET_LAYER, head + blobs))
    partial.replace(path)


def encode_blob(blob: Tensor) -> bytes:
    shape = _field(SHAPE_SIDE, b"".join(map(_varint, blob.shape)))
    return _field(BLOB_SHAPE, shape) + _field(BLOB_DATA, blob.detach().cpu().numpy().astype("<f4").tobytes())


def _four_sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (4 - len(shape)) + shape


def _blob(message: memoryview) -> Tensor:
    old_sides, sides, data = {}, [], bytearray()
    for number, payload in _fields(message):
        if number in BLOB_OLD_SIDES:
            old_sides[number] = _take_varint(payload)[0]
        elif number == BLOB_SHAPE:
            sides = [side for _, packed in _fields(payload) for side in _varints(packed)]
        elif number == BLOB_DATA:
            data += payload
    shape = sides or [old_sides.get(number, 0) for number in BLOB_OLD_SIDES]
    return torch.from_numpy(np.frombuffer(data, "<f4").reshape(shape))


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each field's number and its undecoded bytes."""
    while message:
        key, message = _take_varint(message)
        number, kind = divmod(key, 8)
        if kind == VARINT:
            length = len(message) - len(_take_varint(message)[1])
        elif kind == DELIMITED:
            length, message = _take_varint(message)
        elif kind in FIXED_WIDTHS:
            length = FIXED_WIDTHS[kind]
        else:
            raise ValueError("it is not in protobuf's binary format")
        if length > len(message):
            raise ValueError("it ends in the middle of a field")
        yield number, message[:length]
        message = message[length:]


def _take_varint(message: memoryview) -> tuple[int, memoryview]:
    value = 0
    for index, byte in enumerate(message[:10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, message[index + 1 :]
    raise ValueError("it ends in the middle of a number")


def _varints(packed: memoryview) -> Iterator[int]:
    while packed:
        value, packed = _take_varint(packed)
        yield value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number * 8 + DELIMITED) + _varint(len(payload)) + payload
