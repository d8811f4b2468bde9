"""Two whole runs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from rocm_accept.comparison.baseline import RELATIVE_CHECKS, Baseline, HostDigest, digest_host, digest_run
from rocm_accept.comparison.regressions import HostComparison, compare_host
from rocm_accept.comparison.tolerances import Tolerances
from rocm_accept.runs.results import HostResult, RunResult, Verdict
from rocm_accept.validators.model import Finding, Outcome, outcome_of
from rocm_accept.validators.wording import count, some


class Conclusion(StrEnum):
    """From worst to best. None of them accepts a machine."""

    REGRESSED = "REGRESSED"
    INCONCLUSIVE = "INCONCLUSIVE"
    NO_REGRESSION = "NO REGRESSION"

    @property
    def exit_code(self) -> int:
        return {Conclusion.REGRESSED: 1, Conclusion.INCONCLUSIVE: 2}.get(self, 0)


_CONCLUSIONS = {
    Outcome.FAIL: Conclusion.REGRESSED,
    Outcome.INCONCLUSIVE: Conclusion.INCONCLUSIVE,
    Outcome.PASS: Conclusion.NO_REGRESSION,
}


@dataclass(frozen=True)
class RunComparison:
    old: Baseline
    new: RunResult
    # The worst first.
    hosts: Sequence[HostComparison]

    @property
    def conclusion(self) -> Conclusion:
        return conclusion_of(self.hosts[0]) if self.hosts else Conclusion.INCONCLUSIVE


def conclusion_of(host: HostComparison) -> Conclusion:
    return _CONCLUSIONS[outcome_of(host.findings)]


def compare_runs(old: RunResult, new: RunResult, tolerances: Tolerances) -> RunComparison:
    baseline = digest_run(old, tolerances)
    hosts = []
    for host in new.hosts:
        digest = digest_host(host)
        compared = compare_host(baseline, digest)
        hosts.append(
            replace(compared, findings=[*_own_trouble(host, baseline.counterpart(digest)), *compared.findings])
        )
    hosts.sort(key=lambda host: list(Conclusion).index(conclusion_of(host)))
    return RunComparison(baseline, new, hosts)


def _own_trouble(host: HostResult, old: HostDigest) -> Iterator[Finding]:
    """`verify --baseline` has no need of these: there the checks speak for themselves."""
    failing = {finding.id for _, finding in host.all_findings() if finding.blocks and finding.outcome is Outcome.FAIL}
    failed_before = {name for name, check in old.checks.items() if check.outcome is Outcome.FAIL}
    unsure = [
        finding.id for _, finding in host.all_findings() if finding.blocks and not finding.id.startswith("baseline.")
    ]
    if broken := sorted(name for name in failing - failed_before if not name.startswith(RELATIVE_CHECKS)):
        yield Finding(
            "baseline.checks",
            Outcome.FAIL,
            f"The new run fails {count(len(broken), 'check')} that the old one did not",
            observed=some(broken),
            next_step="The new run's own report has the cause of each.",
        )
    elif unsure:
        yield Finding(
            "baseline.new-run",
            Outcome.INCONCLUSIVE,
            f"The new run is itself {host.verdict if host.verdict is Verdict.REJECTED else Verdict.INCONCLUSIVE}",
            observed=some(list(dict.fromkeys(unsure))),
            next_step="The new run's own report has the cause. Mend that, and compare again.",
        )
