"""Judging stored runs again, without touching them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from rocm_accept import __version__
from rocm_accept.comparison.signoff import sign_off
from rocm_accept.comparison.wording import count
from rocm_accept.errors import InputError
from rocm_accept.hosts.inventory import open_hosts
from rocm_accept.runs.folder import RunFolder, read_record
from rocm_accept.runs.judge import judge_run
from rocm_accept.runs.results import RunResult, Verdict
from rocm_accept.runs.stored import open_run, read_plan
from rocm_accept.runs.waivers import waive
from rocm_accept.validators.model import Finding


@dataclass(frozen=True)
class _Recorded:
    """The one field of run.json that is of use here."""

    verdict: Verdict


def output_folder(named: Path | None, source: Path) -> Path:
    out = named or Path("reports") / f"{source.resolve().name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    place = out.resolve()
    evidence = (run for run in place.parents if _is_run(run) and place.is_relative_to(run / "logs"))
    if _is_run(place) or any(evidence):
        raise InputError(f"--out: {out} belongs to a run, whose evidence and reports are never replaced")
    return out


def judge_again(folder: Path, expect_dir: Path | None, waivers: Path | None, hosts: str) -> tuple[RunResult, str]:
    """The result, and a note on how it came about."""
    judged = f"on {datetime.now(UTC):%Y-%m-%d} by rocm-accept {__version__}"
    if _is_run(folder) and not hosts:
        result = judge_run(folder, expect_dir, waivers)
        return result, f"Judged again from the stored evidence {judged}. {_original(folder)}"
    roots = list(_runs_under(folder))
    # A drill's failures were put there on purpose.
    runs = [judge_run(root, expect_dir, waivers) for root in roots if not read_plan(root).drill]
    if not runs:
        raise InputError(f"{folder} is not a run folder, and holds none")

    def waive_as_in(run: RunResult, host: str, findings: list[Finding]) -> list[Finding]:
        if not any(finding.blocks for finding in findings):
            return findings
        return waive(findings, open_run(run.folder, waivers=waivers).waivers, host, run.plan.created)

    note = f"Signed off from {count(len(runs), 'run')} {judged}. The latest run of each host decides."
    return sign_off(folder, runs, _names(hosts), waive_as_in), note


def _is_run(folder: Path) -> bool:
    """Also one that has lost its plan, which must be an error and not be passed over."""
    run = RunFolder(folder)
    return run.plan.is_file() or (run.summary.is_file() and (folder / "logs").is_dir())


def _runs_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        # A folder that cannot be read may hold the one failure.
        raise InputError(f"{error.filename}: {error.strerror}")

    seen = set()
    for parent, children, _ in os.walk(folder, onerror=refuse, followlinks=True):
        # A link such as `latest` leads to a run a second time.
        real = Path(parent).resolve()
        if real in seen:
            children.clear()
        elif _is_run(real):
            children.clear()
            yield Path(parent)
        seen.add(real)


def _original(folder: Path) -> str:
    try:
        return f"The verdict recorded with the run is {read_record(RunFolder(folder).summary, _Recorded).verdict}."
    except (OSError, InputError):
        return "The run has no readable verdict of its own."


def _names(hosts: str) -> list[str]:
    if not hosts:
        return []
    with open_hosts(hosts) as listed:
        return [host.name for host in listed]
