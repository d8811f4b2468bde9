"""Seeded: no cut log passes, and no input gives anything but findings or a message."""

import contextlib
import random

import pytest

from rocm_accept.validators.documents import parse_document
from rocm_accept.validators.model import InputError
from rocm_accept.validators.patterns import Patterns
from rocm_accept.validators.readers import READERS, reader_named
from rocm_accept.validators.rules import judge_events
from tests.rigs.needs import CHECKOUT
from tests.validators.judging import TINY_MARKS, builtin, lines_of, marks, own_log, passes, records, shared_log

PAYLOAD = records(
    {"event": "start"},
    {"fact": "net", "value": "Tiny"},
    {"metric": "test/accuracy", "value": 1.0, "metadata": {"iteration": 2000}},
    {"event": "done"},
)
CLASSES = '---------- Prediction for a.jpg ----------\n0.9 - "n1 cat"\n0.1 - "n2 dog"\n'
LOGS = [own_log(name).encode() for name in ("train", "resumed", "test", "time")] + [PAYLOAD.encode(), CLASSES.encode()]
DEBRIS = [
    b"nan",
    b"-",
    b"9" * 5000,
    b"1e999",
    b"\xff",
    b"\n",
    b"\r",
    b"{",
    b"[" * 3000,
    b'"',
    b" ",
    b"0",
    b"99",
    "²٣".encode(),
]
EVERY_RULE = marks(
    TINY_MARKS
    + "  - {id: top, metric: top5/probability, top: [{class: n1, value: 0.9}]}\n"
    + "  - {id: a, metric: train/loss, where: {iteration: {above: 1}}, take: median, below: 1, decimals: 2}\n"
    + "  - {id: b, metric: layer/time, group_by: layer, cover: {layer: [ip, 2]}, equals: 1}\n"
)
SITE = "{samples: [{pattern: '(?P<name>\\w+) = (?P<value>\\S+)', metric: m}], tables: [{columns: {a: {metric: m}}}]}"


def assert_no_cut_passes(log, last_words, expectation, sample=None):
    content = log.encode()
    end = content.index(last_words) + len(last_words)
    assert passes(content[:end], expectation)
    cuts = range(end) if sample is None else [*random.Random(0).sample(range(end), sample), *range(end - 100, end)]
    assert [cut for cut in cuts if passes(content[:cut], expectation)] == []


@pytest.mark.parametrize(
    ("number", "name", "last_words"),
    [(1, "mnist", b"Optimization Done."), (2, "cifar10", b"Optimization Done."), (3, "caffenet", b'catamount"')],
)
def test_the_guides_logs_cut_at_every_byte(shared, number, name, last_words):
    assert_no_cut_passes(shared_log(shared, number), last_words, builtin(name))


def test_a_whole_log_cut_anywhere():
    assert_no_cut_passes(own_log("train"), b"Optimization Done.", marks(TINY_MARKS), sample=100)


def test_a_payload_log_cut_at_every_byte():
    assert_no_cut_passes(PAYLOAD, b'"done"}', marks(TINY_MARKS))


def damaged(originals, debris, count, seed=0):
    """Copies with a few stretches replaced, mostly near the end, where the results are."""
    chance = random.Random(seed)
    for _ in range(count):
        content = chance.choice([*originals, chance.randbytes(200)])
        for _ in range(chance.randint(1, 12)):
            start = max(len(content) - chance.randrange(min(len(content), 3000) + 1), 0)
            insert = chance.choice([*debris, chance.randbytes(4)])
            content = content[:start] + insert + content[start + chance.randrange(12) :]
        yield content


def test_no_log_breaks_a_reader():
    readers = [*map(reader_named, READERS), parse_document(SITE, Patterns, "site").read]
    endings = set()
    for log in damaged(LOGS, DEBRIS, 150):
        endings |= {judge_events("w", EVERY_RULE, reader(lines_of(log)))[0].observed for reader in readers}
    assert {"completed", "cut off"} <= endings


def test_no_yaml_gives_more_than_a_message():
    files = [(CHECKOUT / "expected" / f"{name}.yaml").read_bytes() for name in ("mnist", "caffenet")]
    syntax = [b"&a ", b"*a", b"<<: ", b"!x ", b"? ", b": ", b"\t", b"%", b"---\n", b"~"]
    for content in damaged(files, [*DEBRIS, *syntax], 1000):
        with contextlib.suppress(InputError):
            assert not passes(b"", marks(content))


@pytest.mark.parametrize("opening", ["", '1 - "', "----- Prediction for ", "I0101 00:00:00.1 1 a] ", "\x1b]"])
@pytest.mark.parametrize("filling", ["a", " "])
def test_the_longest_line_is_read(opening, filling):
    """A pattern that backtracks would take hours here."""
    assert not passes(opening + filling * 1_000_000, EVERY_RULE)
