"""A run from its settings to its judged folder."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rocm_accept.errors import NotReady
from rocm_accept.hosts.inventory import open_hosts
from rocm_accept.runs.board import Board
from rocm_accept.runs.host_run import Shared, run_hosts
from rocm_accept.runs.inputs import gather
from rocm_accept.runs.planning import job_command, plan_jobs
from rocm_accept.runs.request import Publish, Request, read_request
from rocm_accept.runs.results import RunResult
from rocm_accept.runs.resuming import check_same_machine
from rocm_accept.runs.slurm.cluster import verify_on_cluster
from rocm_accept.runs.stored import StoredRun
from rocm_accept.runs.targets import Target, find_targets
from rocm_accept.settings import Settings


def verify_run(settings: Settings, drill: bool = False, publish: Publish = lambda result: None) -> RunResult:
    request = read_request(settings, drill)
    if request.settings.slurm:
        return verify_on_cluster(request, publish)
    settings = request.settings
    with planned(request) as targets, tempfile.TemporaryDirectory() as scratch:
        ready = [target for target in targets.values() if isinstance(target, Target)]
        if request.resumed:
            for target in ready:
                check_same_machine(request.resumed, target.place.host.name, target.place.machine)
        supplies = gather(ready, settings, request.library, Path(scratch))

        def work(run: StoredRun, board: Board) -> None:
            run_hosts(Shared(run, settings, supplies, board), targets)

        return request.carry_out(targets, work, publish)


@contextmanager
def planned(request: Request) -> Iterator[Mapping[str, Target | NotReady]]:
    """The hosts, with every mistake in a workload or its pass marks found before anything has run."""
    settings, library = request.settings, request.library
    with open_hosts(settings.hosts, settings.ssh_config) as hosts:
        targets = find_targets(hosts, settings, library)
        for target in targets.values():
            if isinstance(target, Target):
                for job in {job.workload: job for job in plan_jobs(target, settings, library)}.values():
                    job_command(job, target, library)
                    library.expectation(job.workload, target.programs[job.workload])
        yield targets
