"""An MLPerf log against a round's rules."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from rocm_accept.logs.checked import CheckedLog
from rocm_accept.logs.sources import STANDARD_INPUT, name_of, open_log
from rocm_accept.validators.diagnosis import diagnose
from rocm_accept.validators.lines import Block, printable, raw_blocks, read_lines
from rocm_accept.validators.mlperf.compliance import check_compliance
from rocm_accept.validators.mlperf.rulesets import RuleSet
from rocm_accept.validators.model import Finding, Outcome

_SOILED = Finding(
    "mlperf.stray-characters",
    Outcome.WARNING,
    "a record holds colour codes or stray bytes, which were ignored here but can fail the official checker",
    next_step="Submit the run's own log file, not a copy of a terminal or a CI page.",
)


def judge_compliance(path: Path, rules: RuleSet, werror: bool) -> CheckedLog:
    name = name_of(path)
    soiled: list[Finding] = []

    # A record is found anywhere on its line, so prefixes can stay.
    def lines_of(block: Block) -> list[str]:
        text = printable(block[1])
        if text != block[1] and not soiled and (line := next(_soiled_records(block), None)):
            soiled.append(replace(_SOILED, file=name, line=line))
        return text.split("\n")

    with open_log(path) as stream:
        lines = chain.from_iterable(map(lines_of, raw_blocks(stream, name)))
        compliance = check_compliance(lines, rules, werror=werror, file=name)
    findings = [*compliance.findings, *soiled]
    # The verdict is the rules' alone. Known failures only explain one, which takes a second reading.
    if not compliance.passed and path != STANDARD_INPUT and path.is_file():
        with open_log(path) as stream:
            findings += [replace(finding, file=name) for finding in diagnose(read_lines(stream, name))]
    return CheckedLog(name, findings, " ".join(filter(None, [compliance.benchmark, compliance.division])))


def _soiled_records(block: Block) -> Iterator[int]:
    for number, line in enumerate(block[1].split("\n"), block[0]):
        _, marker, record = printable(line).partition(":::")
        if marker and not line.endswith(marker + record):
            yield number
