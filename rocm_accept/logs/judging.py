"""One pass over a log: read, judge and diagnose."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocm_accept.errors import InputError
from rocm_accept.logs.attempts import AttemptDiagnoser
from rocm_accept.logs.checked import CheckedLog
from rocm_accept.logs.sources import name_of, open_log
from rocm_accept.logs.standards import Standard
from rocm_accept.validators.caffe.reader import read as read_caffe
from rocm_accept.validators.diagnosis import survived
from rocm_accept.validators.expectations import Expectation
from rocm_accept.validators.lines import read_lines
from rocm_accept.validators.model import Event, Fact, Finding, Outcome, Restart, Scalar
from rocm_accept.validators.readers import Reader, read_unknown, reader_named, recognise
from rocm_accept.validators.rules import Context, judge_events
from rocm_accept.validators.yaml_text import typed

_NO_MARKS = Finding(
    "log.expectation",
    Outcome.INCONCLUSIVE,
    "no pass marks were named, so the log was only searched for failures",
    next_step="Add --expect NAME_OR_FILE (such as mnist, cifar10 or caffenet) or --mlperf RULESET.",
)


def parse_facts(words: Iterable[str]) -> dict[str, Scalar]:
    facts: dict[str, Scalar] = {}
    for word in words:
        name, _, value = (part.strip() for part in word.partition("="))
        if not name or not value:
            raise InputError(f"--fact: write NAME=VALUE, such as gfx=gfx942, not {word!r}")
        facts[name] = typed(value)
    return facts


def judge_log(path: Path, standard: Standard | None, reader: Reader | None, given: Mapping[str, Scalar]) -> CheckedLog:
    name, diagnoser = name_of(path), AttemptDiagnoser()
    marks = standard or Standard("log", Expectation(checks=[]))
    facts: dict[str, Scalar] = {}

    def watched(events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Fact):
                facts[event.name] = event.value
            elif isinstance(event, Restart):
                facts.clear()
                diagnoser.restart(event.line)
            yield event

    with open_log(path) as stream:
        lines = read_lines(stream, name)
        if not (read := reader or marks.reader):
            form, lines = recognise(lines, diagnoser.scan)
            read = reader_named(form)
            if form == "caffe":
                read = partial(read_caffe, wanted={check.metric for check in marks.expectation.checks})
                given = {"family": "caffe", **given}
        findings = judge_events(marks.name, marks.expectation, watched(read(diagnoser.tap(lines))), Context(given))
    # The first finding says how the run ended.
    diagnoses = survived(diagnoser.findings()) if findings[0].outcome is Outcome.PASS else diagnoser.findings()
    if standard is None:
        # A kernel log or a build log is no run, and has no ending to show.
        told = [f for f in findings if read is not read_unknown or f.outcome is Outcome.FAIL]
        findings = [*told, _NO_MARKS]
    findings = [replace(finding, file=name) for finding in (*findings, *diagnoses)]
    return CheckedLog(name, findings, str(facts.get("net") or ""), [*_device_note(facts), *marks.expectation.notes])


def _device_note(facts: Mapping[str, Scalar]) -> Iterator[str]:
    if facts.get("device") == "cpu":
        yield "The run was on a CPU, so it says nothing about a GPU or its driver."
    elif facts.get("device_vendor") == "nvidia":
        yield "The run was on an NVIDIA GPU, so it says nothing about an AMD GPU or its driver."
    elif (facts.get("device"), facts.get("device_vendor")) != ("gpu", "amd"):
        yield "The log does not show that an AMD GPU did the work."
