"""Compares one solver step on the device with the same step on the CPU, from Caffe's snapshots.

Arguments: NET STEP MOMENTUM BEFORE REFERENCE DEVICE, the last three being snapshots less their extensions.
hipCaffe's image runs this, so it keeps to the standard library of Python 3.5.
"""

import json
import math
import sys
import time
from array import array
from pathlib import Path
from typing import Dict, Iterable, Iterator, List, Sequence, Tuple

Blob = Sequence[float]

# Field numbers in caffe.proto.
NET_LAYER, LAYER_NAME, LAYER_BLOBS, BLOB_DATA, STATE_HISTORY = 100, 1, 7, 5, 3
VARINT, DELIMITED, FIXED_SIZES = 0, 2, {1: 8, 5: 4}
# An element counts as affected, in the report only, when it is off by this share of the root mean square.
AFFECTED = 1e-3


def varint(message: bytes, position: int) -> Tuple[int, int]:
    value = shift = 0
    while message[position] & 0x80:
        value |= (message[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | message[position] << shift, position + 1


def fields(message: bytes, wanted: int) -> Iterator[bytes]:
    position = 0
    while position < len(message):
        key, position = varint(message, position)
        if key & 7 in FIXED_SIZES:
            position += FIXED_SIZES[key & 7]
            continue
        size, position = varint(message, position)
        if key & 7 != VARINT:
            if key == wanted << 3 | DELIMITED:
                yield message[position : position + size]
            position += size


def numbers(blob: bytes) -> Blob:
    return array("f", b"".join(fields(blob, BLOB_DATA)))


def read_snapshot(prefix: str) -> List[Tuple[str, str, Blob, Blob]]:
    """Layer, kind, values and last update of each blob that is learnt."""
    history = fields(Path(prefix + ".solverstate").read_bytes(), STATE_HISTORY)
    return [
        (next(fields(layer, LAYER_NAME)).decode(), kind, numbers(blob), numbers(next(history)))
        for layer in fields(Path(prefix + ".caffemodel").read_bytes(), NET_LAYER)
        for kind, blob in zip(("weights", "bias"), fields(layer, LAYER_BLOBS))
    ]


def root_mean_square(values: Iterable[float], count: int) -> float:
    return math.sqrt(sum(value * value for value in values) / count)


def report(metric: str, got: Blob, wanted: Blob, scale: float, where: Dict[str, object]) -> None:
    """The value is the error's root mean square over `scale`. What cannot be compared is infinitely wrong."""
    errors = [abs(a - b) / scale for a, b in zip(got, wanted)] if scale and len(got) == len(wanted) else [math.inf]
    affected = sum(not error <= AFFECTED for error in errors)
    metadata = dict(where, affected=affected, elements=len(wanted), largest=float("%.3g" % max(errors)))
    value = root_mean_square(errors, len(errors))
    print(json.dumps({"metric": metric, "value": value, "unit": "", "metadata": metadata, "timestamp": time.time()}))


def main(net: str, step: str, momentum: str, *snapshots: str) -> None:
    kept = float(momentum)
    for before, reference, device in zip(*map(read_snapshot, snapshots)):
        layer, kind, old_values, old_update = before
        update, device_values, device_update = reference[3], device[2], device[3]
        where = {"net": net, "layer": layer, "blob": kind, "step": int(step)}
        # Against this step's own part of the update, so that the momentum does not hide a wrong gradient.
        fresh = root_mean_square((new - kept * old for new, old in zip(update, old_update)), len(update))
        report("steps/update-error", device_update, update, fresh, where)
        moved = [value - change for value, change in zip(old_values, device_update)]
        report("steps/weight-error", device_values, moved, root_mean_square(old_values, len(old_values)), where)


if __name__ == "__main__":
    main(*sys.argv[1:])
