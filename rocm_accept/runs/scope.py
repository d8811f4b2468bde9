"""What a verdict does not cover."""

from collections.abc import Iterator, Sequence

from rocm_accept.probes.machine import Machine
from rocm_accept.runs.job import Job
from rocm_accept.runs.judge_job import program_of
from rocm_accept.runs.records import HostPlan, Plan
from rocm_accept.runs.results import JobResult
from rocm_accept.runs.stored import StoredRun
from rocm_accept.validators.documents import as_number


def _changed_parameters(plan: Plan, host: HostPlan) -> list[str]:
    ran = {job.workload for job in host.jobs}
    return [
        f"{workload}.{name}={value}"
        for workload, changes in plan.settings.get("parameters", {}).items()
        for name, value in changes.items()
        if workload in ran
    ]


def ran_whole(run: StoredRun, host: HostPlan) -> bool:
    verified = all(data.verified for data in host.data)
    shortened = any(_is_shortened(run, host, job) for job in host.jobs if "duration" in job.parameters)
    return verified and not (host.left_out or run.plan.drill or shortened or _changed_parameters(run.plan, host))


def _is_shortened(run: StoredRun, host: HostPlan, job: Job) -> bool:
    usual = (run.library.workloads[job.workload].parameters | program_of(run, host, job).parameters)["duration"]
    return (as_number(job.parameters["duration"]) or 0) < (as_number(usual) or 0)


def limits(run: StoredRun, host: HostPlan, machine: Machine, jobs: Sequence[JobResult]) -> list[str]:
    notes = (note for job in jobs for note in job.expectation.notes)
    return list(dict.fromkeys([*_departures(run, host, jobs), *_untested(host, machine), *notes]))


def _untested(host: HostPlan, machine: Machine) -> Iterator[str]:
    if host.left_out:
        yield f"Left out of the suite {host.suite}: {', '.join(host.left_out)}."
    yield from (f"{name} is not applicable: {reason}." for name, reason in host.not_applicable.items())
    if host.gpus and (others := [gpu.id for gpu in machine.gpus if gpu.id not in host.gpus]):
        yield f"GPUs not tested: {', '.join(others)}."
    if machine.withheld and host.gpus:
        yield f"GPUs not tested, since this container or job was not given them: {machine.withheld}."


def _departures(run: StoredRun, host: HostPlan, jobs: Sequence[JobResult]) -> Iterator[str]:
    plan = run.plan
    if plan.drill:
        yield "This is a drill: faults were injected on purpose."
    for data in host.data:
        if not data.verified:
            yield f"Unverified data: {data.name} does not have the published checksums."
    if changed := _changed_parameters(plan, host):
        yield f"An experiment, with changed parameters: {', '.join(changed)}."
    if duration := plan.settings.get("duration"):
        yield f"The duration was set to {duration:g} s; one shorter than the workload's own is no acceptance."
    if plan.overrides and not plan.drill:
        yield f"Not the toolkit's own: {', '.join(plan.overrides)}."
    if run.replaced:
        yield f"Judged again with other pass marks: {', '.join(run.replaced)}."
    for job in jobs:
        for name, value in job.facts.items():
            if name.startswith("override/"):
                yield f"Ran with {name.removeprefix('override/')}={value}."
