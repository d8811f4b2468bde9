"""A run from its settings to its judged folder."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rocm_accept.comparison.baseline import Baseline, digest_run
from rocm_accept.comparison.tolerances import read_tolerances
from rocm_accept.errors import NotReady
from rocm_accept.hosts.inventory import open_hosts
from rocm_accept.hosts.parallel import side_by_side
from rocm_accept.probes.expectation import load_host_expectation
from rocm_accept.runs.board import Board, note
from rocm_accept.runs.folder import HOST_PLAN, write_record
from rocm_accept.runs.host_run import HostRun, Session
from rocm_accept.runs.inputs import gather
from rocm_accept.runs.judge import judge_run
from rocm_accept.runs.planning import job_command, plan_jobs
from rocm_accept.runs.records import HostPlan
from rocm_accept.runs.results import RunResult
from rocm_accept.runs.resuming import check_same_machine, needs_running, resumed_settings, sole_writer, started_plan
from rocm_accept.runs.stored import StoredRun, check_unused, create_run, open_run
from rocm_accept.runs.summary import write_summary
from rocm_accept.runs.targets import Target, find_targets
from rocm_accept.runs.waivers import load_waivers
from rocm_accept.settings import Settings
from rocm_accept.workloads.library import Library, load_library

# Enough repetitions to find a 10% slowdown under 2% noise.
REPEAT_FOR_BASELINE = 5

Targets = Mapping[str, Target | NotReady]


def verify_run(
    settings: Settings, drill: bool = False, publish: Callable[[RunResult], None] = lambda result: None
) -> RunResult:
    """`publish` gets the judged run even when it was interrupted."""
    resumed = open_run(settings.resume) if settings.resume else None
    settings = resumed_settings(settings, resumed.plan) if resumed else _checked(settings)
    library = resumed.library if resumed else load_library(settings)
    baseline = None if resumed else _baseline(settings)
    with planned(settings, library) as targets, tempfile.TemporaryDirectory() as scratch:
        ready = [target for target in targets.values() if isinstance(target, Target)]
        supplies = gather(ready, settings, library, Path(scratch))
        run = resumed or open_run(create_run(settings, library, targets, baseline, drill).root)
        with sole_writer(run.folder):
            for target in ready:
                check_same_machine(run, target.place.host.name, target.place.machine)
            # With no hosts yet it says INCONCLUSIVE, and that is what a kill leaves.
            write_summary(RunResult(run.folder.root, run.plan, ()))
            note(f"Run folder: {run.folder.root}")
            try:
                with Board().shown() as board:
                    run_hosts(Session(run, settings, supplies, board), targets)
            finally:
                result = judge_run(run.folder.root)
                write_summary(result)
                publish(result)
    return result


@contextmanager
def planned(settings: Settings, library: Library) -> Iterator[Targets]:
    """The hosts, with every mistake in a workload or its pass marks found before anything has run."""
    with open_hosts(settings.hosts) as hosts:
        targets = find_targets(hosts, settings, library)
        for target in targets.values():
            if isinstance(target, Target):
                for job in {job.workload: job for job in plan_jobs(target, settings, library)}.values():
                    job_command(job, target, library)
                    library.expectation(job.workload, target.programs[job.workload])
        yield targets


def run_hosts(session: Session, targets: Targets) -> None:
    def run_host(name: str) -> None:
        target = targets[name]
        if isinstance(target, Target):
            HostRun(session, target).carry_out()
        else:
            record_problem(session.run, name, str(target))

    side_by_side(targets, run_host, session.settings.parallel, session.board.cancel)


def record_problem(run: StoredRun, host: str, problem: str) -> None:
    """A host that had already finished keeps its result."""
    plan = started_plan(run, host) or HostPlan(host)
    if not plan.jobs or any(needs_running(run.folder, job) for job in plan.jobs):
        write_record(run.folder.host(host) / HOST_PLAN, replace(plan, problem=problem))


def _checked(settings: Settings) -> Settings:
    if settings.out:
        check_unused(settings.out)
    if settings.waivers:
        load_waivers(settings.waivers)
    if settings.expect_host:
        load_host_expectation(settings.expect_host)
    if settings.baseline and not settings.repeat:
        return settings.model_copy(update={"repeat": REPEAT_FOR_BASELINE})
    return settings


def _baseline(settings: Settings) -> Baseline | None:
    return digest_run(judge_run(settings.baseline), read_tolerances(settings.tolerance)) if settings.baseline else None
