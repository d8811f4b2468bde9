"""`verify --dry-run`."""

import shlex

from rocm_accept import console
from rocm_accept.errors import NotReady
from rocm_accept.runs.planning import job_command, plan_jobs
from rocm_accept.runs.resuming import needs_running, resumed_settings
from rocm_accept.runs.stored import open_run
from rocm_accept.runs.verify import planned
from rocm_accept.settings import Settings
from rocm_accept.workloads.library import load_library


def print_plan(settings: Settings) -> None:
    resumed = open_run(settings.resume) if settings.resume else None
    settings = resumed_settings(settings, resumed.plan) if resumed else settings
    library = resumed.library if resumed else load_library(settings)
    lines = []
    with planned(settings, library) as targets:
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
    console.results.print("\n".join(lines), soft_wrap=True)
