"""`verify --dry-run`."""

import shlex

from rocm_accept import console
from rocm_accept.errors import NotReady
from rocm_accept.runs.folder import RunFolder
from rocm_accept.runs.planning import job_command, plan_jobs
from rocm_accept.runs.request import Request, read_request
from rocm_accept.runs.resuming import needs_running
from rocm_accept.runs.slurm.cluster import node_submission
from rocm_accept.runs.slurm.scheduler import chosen_nodes
from rocm_accept.runs.verify import planned
from rocm_accept.settings import Settings


def print_plan(settings: Settings) -> None:
    request = read_request(settings)
    lines = _submissions(request.settings) if request.settings.slurm else _jobs(request)
    console.results.print("\n".join(lines), soft_wrap=True)


def _submissions(settings: Settings) -> list[str]:
    root = settings.out or settings.runs_dir / "RUN"
    return [
        shlex.join(node_submission("RUN", RunFolder(root), node, gpus, settings))
        for node, gpus in chosen_nodes(settings).items()
    ]


def _jobs(request: Request) -> list[str]:
    settings, library, resumed = request.settings, request.library, request.resumed
    lines = []
    with planned(request) as targets:
        for name, target in targets.items():
            if isinstance(target, NotReady):
                lines.append(f"{name}: cannot be tested: {target}")
                continue
            stack = target.place.stack
            lines.append(f"{name}: would run the suite {target.suite} on the stack {stack.name} ({stack.launcher})")
            for job in plan_jobs(target, settings, library):
                if not resumed or needs_running(resumed.folder, job):
                    lines += [f"  {job.title}", f"    {shlex.join(job_command(job, target, library).argv)}"]
            lines += [f"  {workload}: not applicable, {why}" for workload, why in target.not_applicable.items()]
    return lines
