"""From a host's target to its jobs, and from a job to its command."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from rocm_accept.runs.job import HOST_STACK, Job
from rocm_accept.runs.targets import Target
from rocm_accept.settings import Settings
from rocm_accept.stacks.preparation import gfx_targets
from rocm_accept.validators.model import Scalar
from rocm_accept.workloads.command import Command
from rocm_accept.workloads.commands import build_command, parameters_of
from rocm_accept.workloads.library import Library
from rocm_accept.workloads.schema import Program


def plan_jobs(target: Target, settings: Settings, library: Library) -> tuple[Job, ...]:
    return tuple(
        replace(job, seed=settings.seed + repetition, repetition=repetition + 1)
        # Whole rounds, so that the machine's drift over time does not fall on one workload alone.
        for repetition in range(settings.repeat or 1)
        for name in target.programs
        for job in _jobs_of(name, target, settings, library)
    )


def _jobs_of(name: str, target: Target, settings: Settings, library: Library) -> Iterator[Job]:
    place, workload = target.place, library.workloads[name]
    parameters = job_parameters(name, target.programs[name], settings, library)
    gpus = tuple(gpu.id for gpu in place.gpus)
    groups = [(gpu,) for gpu in gpus] if gpus and workload.scope == "gpu" else [gpus]
    stacks = [place.stack.name]
    if workload.needs_compiler and place.stack.launcher != "native" and "hipcc" in place.machine.tools:
        stacks.append(HOST_STACK)
    for stack in stacks:
        for group in groups:
            yield Job(place.host.name, group, stack, name, parameters)


def job_parameters(name: str, program: Program, settings: Settings, library: Library) -> Mapping[str, Scalar]:
    workload = library.workloads[name]
    changes = dict(settings.parameters.get(name, {}))
    if settings.duration and "duration" in workload.parameters | program.parameters:
        changes["duration"] = settings.duration
    return parameters_of(name, workload, program, changes)


def job_command(job: Job, target: Target, library: Library, python: str = "python3") -> Command:
    stack = target.place.stack
    values = {
        **job.parameters,
        "python": python,
        "device": "cpu" if stack.device == "cpu" else "gpu",
        "seed": job.seed,
        "gfx": gfx_targets([gpu for gpu in target.place.gpus if gpu.id in job.gpus]),
        "gpu_count": len(job.gpus),
        "family": stack.family,
        "stack": job.stack,
    }
    return build_command(job.workload, library.workloads[job.workload], target.programs[job.workload], values)
