"""JUnit XML: a suite for each host and a case for each check, so that names stay the same from run to run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from junitparser import Error, Failure, Skipped, TestCase, TestSuite

from rocm_accept.text import details, one_line, visible
from rocm_accept.validators.model import Finding, Outcome, blockers

# Where it was found, the finding, and the command that runs it again.
Entry = tuple[str, Finding, str]


def findings_xml(suites: Mapping[str, Sequence[Finding]]) -> str:
    return document(suite(name, {name: [("", each, "") for each in found]}) for name, found in suites.items())


def document(suites: Iterable[TestSuite]) -> str:
    # Suite by suite: the tree of a whole fleet would take ten times the memory of its text.
    texts = (each.tostring().decode() for each in suites)  # type: ignore[no-untyped-call]
    body = "\n".join(text.rpartition("?>")[2].strip() for text in texts)
    return f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="rocm-accept">\n{body}\n</testsuites>\n'


def suite(name: str, classes: Mapping[str, Sequence[Entry]], seconds: Mapping[str, float] | None = None) -> TestSuite:
    cases = []
    for classname, entries in classes.items():
        by_id = defaultdict(list)
        for entry in entries:
            by_id[entry[1].id].append(entry)
        time = round((seconds or {}).get(classname, 0) / max(len(by_id), 1), 3)
        cases += [_case(check, classname, time, found) for check, found in by_id.items()]
    built = TestSuite(one_line(name))
    built.add_testcases(cases)
    return built


def _case(check: str, classname: str, seconds: float, entries: Sequence[Entry]) -> TestCase:
    case = TestCase(one_line(check), one_line(classname), seconds)
    notable = [entry for entry in entries if entry[1].outcome is not Outcome.PASS]
    if not notable:
        return case
    text = visible("\n\n".join(_describe(*entry) for entry in notable))
    findings = [finding for _, finding, _ in notable]
    blocking = blockers(findings)
    skipped = [each for each in findings if each.waiver or each.outcome is Outcome.NOT_APPLICABLE]
    result: Failure | Error | Skipped
    if blocking:
        kind = Failure if blocking[0].outcome is Outcome.FAIL else Error
        result = kind(one_line(blocking[0].summary), one_line(check))
    elif any(each.waiver for each in skipped) or len(skipped) == len(entries):
        waiver = next((each.waiver for each in skipped if each.waiver), "")
        result = Skipped(one_line(f"waived: {waiver}" if waiver else skipped[0].summary))
    else:
        case.system_out = text
        return case
    result.text = text
    case.result = [result]
    return case


def _describe(place: str, finding: Finding, rerun: str) -> str:
    lines = {
        finding.outcome.value: finding.summary,
        "where": place,
        **{label.lower(): text for label, text in details(finding)},
        "evidence": finding.evidence,
        "run again": rerun if finding.blocks else "",
    }
    return "\n".join(f"{label}: {text}" for label, text in lines.items() if text)
