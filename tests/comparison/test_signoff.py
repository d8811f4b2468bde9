from dataclasses import replace
from pathlib import Path

import pytest

from rocm_accept.comparison.signoff import sign_off
from rocm_accept.runs.results import Verdict
from rocm_accept.validators.model import Finding, Outcome
from tests.rigs.results import STARTED, host_result, job_result, measured_host, run_result

WRONG = Finding("soak.wrong", Outcome.FAIL, "A result was wrong", file="logs/x/output.log")


def signed(*runs, wanted=(), waive=lambda run, host, findings: findings):
    """Each run is a list of hosts; the oldest comes first, and they are handed over in the opposite order."""
    results = [
        run_result(*hosts, folder=Path("runs") / str(day), id=f"day-{day}", created=STARTED + 86400 * day)
        for day, hosts in enumerate(runs)
    ]
    return {host.name: host for host in sign_off(Path("runs"), results[::-1], wanted, waive).hosts}


def notable(host):
    return {each.id: each for each in host.findings if each.outcome not in (Outcome.PASS, Outcome.NOT_APPLICABLE)}


def failed_soak():
    return host_result([job_result("soak", findings=[WRONG])])


def test_a_repaired_host_is_accepted_and_its_failure_stays_visible():
    host = signed([failed_soak()], [host_result([job_result("soak")])])["gpu01"]
    earlier = notable(host)["signoff.earlier-failure"]
    assert (host.verdict, earlier.outcome, earlier.file) == (Verdict.ACCEPTED, Outcome.WARNING, "0/logs/x/output.log")
    assert "soak.wrong in run day-0" in earlier.observed


def test_a_later_failure_undoes_an_acceptance():
    assert signed([host_result([job_result("soak")])], [failed_soak()])["gpu01"].verdict is Verdict.REJECTED


def test_a_host_with_no_run_is_inconclusive_and_others_are_left_out():
    hosts = signed([measured_host("a"), measured_host("b")], wanted=["a", "c"])
    assert {name: host.verdict for name, host in hosts.items()} == {"a": Verdict.ACCEPTED, "c": Verdict.INCONCLUSIVE}


@pytest.mark.parametrize(
    "later",
    [
        host_result([job_result("mnist")]),
        host_result([job_result("soak", gpus=())], gpus=0),
        host_result([job_result("soak", parameters={"share": 0.01})], whole=False, verdict=Verdict.PARTIAL),
        host_result(verdict=Verdict.INCONCLUSIVE),
    ],
    ids=["a smaller suite", "a rehearsal", "easier parameters", "unreachable"],
)
def test_a_failure_stands_until_the_same_check_has_passed(later):
    host = signed([failed_soak()], [later])["gpu01"]
    assert (host.verdict, list(notable(host))) == (Verdict.REJECTED, ["signoff.not-retested"])


def test_a_waiver_lifts_that():
    def waive(run, host, findings):
        return [replace(each, waiver="board replaced") if each.blocks else each for each in findings]

    assert (
        signed([failed_soak()], [host_result([job_result("mnist")])], waive=waive)["gpu01"].verdict is Verdict.ACCEPTED
    )


def test_an_altered_earlier_run_is_not_passed_over():
    altered = host_result(findings=[Finding("evidence.altered", Outcome.INCONCLUSIVE, "changed")])
    assert signed([altered], [measured_host()])["gpu01"].verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(("factor", "verdict"), [(0.8, Verdict.REJECTED), (1, Verdict.ACCEPTED)])
def test_a_straggler_that_was_run_again_alone_meets_its_peers(factor, verdict):
    straggler = measured_host("slow", findings=[Finding("fleet.straggler", Outcome.FAIL, "slow")])
    again = measured_host("slow", factor=lambda gpu, case: factor)
    assert signed([straggler, measured_host("a"), measured_host("b")], [again])["slow"].verdict is verdict


def test_hosts_of_separate_runs_are_twins():
    hosts = signed([measured_host("a", gpus=8)], [measured_host("b", gpus=7)])
    assert (hosts["a"].verdict, list(notable(hosts["b"]))) == (Verdict.ACCEPTED, ["fleet.gpu-count"])
    assert hosts["b"].verdict is Verdict.REJECTED
