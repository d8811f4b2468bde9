"""The ways in which MLPerf implementations print their speed."""

import re
from collections.abc import Collection, Iterator

_NUMBER = r"(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)"

# The text before and after the number, by style.
_STYLES = {
    "mxnet": ("Speed: ", " samples/sec"),
    "fairseq": ("wps=", ","),
    "tokens": ("Tok/s ", ""),
    "average": ("avg. samples / sec: ", ""),
    "sequences": ("'training_sequences_per_second': ", ""),
    "throughput key": ('"key": "throughput", "value": ', ""),
    "throughput field": ('"throughput": ', ""),
    "images field": ('"imgs_sec": ', ""),
    "iterations": ("MLPERF METRIC THROUGHPUT=", " iterations / s"),
}
_PATTERNS = [
    (style, before, re.compile(re.escape(before) + _NUMBER + re.escape(after)))
    for style, (before, after) in _STYLES.items()
]

# PerfKitBenchmarker counts each of these, even where two report the same interval.
_STYLES_OF_MODEL = {
    "resnet": {"mxnet", "images field", "throughput key"},
    "transformer": {"fairseq"},
    "gnmt": {"tokens"},
    "ssd": {"average"},
    "maskrcnn": {"throughput field", "throughput key", "iterations"},
    "bert": {"sequences"},
}


def speeds_in(line: str) -> Iterator[tuple[str, float]]:
    for style, before, pattern in _PATTERNS:
        if before in line:
            for number in pattern.findall(line):
                yield style, float(number)


def styles_that_count(model: str, seen: Collection[str]) -> set[str]:
    """The model's own styles; if it has none, or printed none, one other, so that nothing counts twice."""
    own = _STYLES_OF_MODEL.get(model, set()).intersection(seen)
    return own or set([style for style in _STYLES if style in seen][:1])
