"""What a selection means on one host: its stack, its GPUs and its workloads. Nothing here changes the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rocm_accept.errors import InputError, NotReady
from rocm_accept.hosts.host import Host
from rocm_accept.hosts.parallel import each
from rocm_accept.probes.describe import describe
from rocm_accept.probes.machine import Gpu, Machine
from rocm_accept.probes.selection import select_gpus
from rocm_accept.probes.survey import Survey, survey
from rocm_accept.settings import Settings
from rocm_accept.stacks.definitions import choose_stack, named_stack, wants_gpu
from rocm_accept.stacks.preparation import Placement
from rocm_accept.workloads.library import Library, suite_members
from rocm_accept.workloads.schema import Program, Workload


@dataclass(frozen=True)
class Target:
    place: Placement
    survey: Survey
    suite: str
    programs: Mapping[str, Program]
    not_applicable: Mapping[str, str]
    left_out: tuple[str, ...]


def find_targets(hosts: Sequence[Host], settings: Settings, library: Library) -> dict[str, Target | NotReady]:
    """A host that cannot be tested is kept with its reason, unless it is the only one."""
    if settings.stack:
        named_stack(settings, settings.stack)
    if settings.suite:
        suite_members(settings.suite, settings)

    def find(host: Host) -> Target:
        try:
            return find_target(host, settings, library)
        except InputError as error:
            if len(hosts) == 1:
                raise
            # Such as a GPU index that only this host lacks.
            raise NotReady(str(error)) from error

    targets = each(hosts, find, settings.parallel)
    first = next(iter(targets.values()))
    if not settings.hosts and isinstance(first, NotReady):
        raise first
    return targets


def survey_for(host: Host, settings: Settings) -> Survey:
    """With the free space of the folders that a run fills: on a remote host, with jobs and their inputs."""
    folders = (settings.out or settings.runs_dir, settings.cache) if host.is_local else ("/tmp", "~")
    return survey(host, [str(folder) for folder in folders])


def chosen_gpus(machine: Machine, settings: Settings) -> tuple[Gpu, ...]:
    if wants_gpu(settings):
        return select_gpus(machine, settings.gpus) if machine.gpus else ()
    if settings.gpus:
        raise InputError(f"--gpus: the stack {settings.stack} uses no AMD GPU")
    return ()


def find_target(host: Host, settings: Settings, library: Library) -> Target:
    seen = survey_for(host, settings)
    machine = describe(seen)
    gpus = chosen_gpus(machine, settings)
    place = Placement(host, machine, gpus, choose_stack(settings, machine, gpus))
    suite = settings.suite or place.stack.suite
    members = suite_members(suite, settings)
    chosen = settings.only or members
    reasons = {
        name: _why_not(library.workloads[name], place, asked=name in settings.only) for name in (*members, *chosen)
    }
    programs = {name: library.workloads[name].program(place.stack.family) for name in chosen if not reasons[name]}
    return Target(
        place,
        seen,
        suite,
        programs={name: program for name, program in programs.items() if program},
        not_applicable={name: reason for name, reason in reasons.items() if reason},
        left_out=tuple(name for name in members if name not in chosen and not reasons[name]),
    )


def _why_not(workload: Workload, place: Placement, asked: bool) -> str:
    stack = place.stack
    if not workload.program(stack.family):
        return f"it has no program for {stack.family} stacks"
    if workload.needs_gpu and not stack.uses_gpu:
        return "it needs an AMD GPU"
    # Asked for by name on a CPU stack, it is rehearsed with processes in the place of GPUs.
    if len(place.gpus) < workload.min_gpus and (stack.uses_gpu or not asked):
        return f"it needs at least {workload.min_gpus} GPUs"
    if workload.needs_compiler and stack.launcher == "native" and "hipcc" not in place.machine.tools:
        return "the host has no hipcc"
    return ""
