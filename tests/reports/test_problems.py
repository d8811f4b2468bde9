from rocm_accept.reports.problems import problems
from rocm_accept.validators.model import Finding, Outcome
from tests.rigs.results import host_result


def test_hosts_that_were_not_tested_are_grouped_by_the_reason():
    reasons = {
        "head": "cannot reach ops@head:22: timed out",
        "gpu02": "python3 on gpu02 lacks torch",
        "gpu03": "cannot reach ops@10.0.0.3:2222: timed out",
    }
    hosts = [
        host_result(findings=[Finding("evidence.host", Outcome.INCONCLUSIVE, reason)], name=name)
        for name, reason in reasons.items()
    ]
    assert [problem.hosts for problem in problems(hosts)] == [["head", "gpu03"], ["gpu02"]]
