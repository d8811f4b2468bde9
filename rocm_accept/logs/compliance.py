"""An MLPerf log against a round's rules."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from rocm_accept.logs.checked import CheckedLog
from rocm_accept.logs.sources import STANDARD_INPUT, name_of, open_log
from rocm_accept.validators.diagnosis import diagnose
from rocm_accept.validators.lines import read_blocks, read_lines
from rocm_accept.validators.mlperf.compliance import check_compliance
from rocm_accept.validators.mlperf.rulesets import RuleSet


def judge_compliance(path: Path, rules: RuleSet, werror: bool) -> CheckedLog:
    name = name_of(path)
    with open_log(path) as stream:
        # A record is found anywhere on its line, so prefixes can stay.
        blocks = read_blocks(stream, name, keep_prefixes=True)
        lines = chain.from_iterable(text.split("\n") for _, text in blocks)
        compliance = check_compliance(lines, rules, werror=werror, file=name)
    findings = list(compliance.findings)
    # The verdict is the rules' alone. Known failures only explain one, which takes a second reading.
    if not compliance.passed and path != STANDARD_INPUT and path.is_file():
        with open_log(path) as stream:
            findings += [replace(finding, file=name) for finding in diagnose(read_lines(stream, name))]
    return CheckedLog(name, findings, " ".join(filter(None, [compliance.benchmark, compliance.division])))
