import io

import pytest

from rocm_accept.validators import lines
from rocm_accept.validators.model import InputError
from tests.validators.judging import lines_of, own_log

LOG = own_log("train") + '\n{"fact": "net", "value": "Tíny"}\n0.3134 - "n02123045 tabby"\n'
PREFIXES = [
    "2026-03-01T10:00:00.123456789Z ",
    "2026-03-01T10:00:00.1234567Z 01O ",
    "[2026-03-01T10:00:00.123Z] ",
    "verify\tRun the training\t2026-03-01T10:00:00.1234567Z ",
    "Mar 01 10:00:00 node-1.example train.sh[4242]: ",
    "Mar  1 10:00:00 node1 caffe: ",
    "2026-03-01T10:00:00+0100 node1 caffe[7]: ",
    "0: ",
    " 12: ",
    "[3] ",
    "[1,0]<stderr>:",
    "[1,0]<stderr>: ",
    "Sun 2026-03-01 10:00:00 UTC node1 caffe[7]: ",
    "2026-03-01T10:00:00.123456789Z stderr F ",
    "[prterun-node1-99@1,0]<stdout>: ",
    "[default0]:",
    "[rank0]: ",
    "caffe-1  | ",
    "2026-03-01T10:00:00.1Z 0: [0] ",
]


def cleaned(log):
    return list(lines_of(log))


def test_a_clean_log_is_left_alone():
    assert cleaned(LOG) == list(enumerate(LOG.splitlines(), 1))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_prefixes(prefix):
    assert cleaned("".join(f"{prefix}{line}\n" for line in LOG.splitlines())) == cleaned(LOG)


@pytest.mark.parametrize(
    "content",
    [
        LOG.replace("\n", "\r\n").encode(),
        LOG.replace("\n", "\r").encode(),
        LOG.encode("utf-8-sig"),
        LOG.removesuffix("\n").encode(),
        LOG.replace("loss", "\x1b[1;31mloss\x1b[0m\x1b[K").encode(),
        LOG.replace("I1225", "\x1b]0;title\x07\x1b(BI1225").encode(),
        LOG.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        LOG.encode().replace(b" = ", b" =\xff\x00\xc3 "),
    ],
    ids=["crlf", "cr", "bom", "no last line end", "colour", "terminal title", "from a web page", "stray bytes"],
)
def test_as_people_save_it(content):
    assert cleaned(content) == cleaned(LOG)


@pytest.mark.parametrize("text", ["[   12.345678] amdgpu: GPU reset", "12:30 start", "info: 3: x", "a\tb\tc"])
def test_look_alikes_of_prefixes_stay(text):
    assert cleaned(text) == [(1, text)]


def test_numbers_run_on_across_blocks(monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK", 7)
    assert cleaned("".join(f"0: {line}\r\n" for line in LOG.splitlines())) == list(enumerate(LOG.splitlines(), 1))


def test_an_endless_line_is_refused_without_reading_it_all():
    stream = io.BytesIO(b"a\n" + b"x" * (20 << 20))
    with pytest.raises(InputError, match=r"big\.log:2: a line is longer than the limit of 1 MiB"):
        list(lines.read_lines(stream, "big.log"))
    assert stream.tell() < 2 << 20
    assert len(cleaned("x" * lines.MAX_LINE + "\ny")) == 2


def test_an_endless_log_is_refused(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LOG", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        cleaned(LOG)
