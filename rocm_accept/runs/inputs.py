"""Gathers, on the controller, what the planned workloads read: data sets, a user's files and the payload."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rocm_accept.errors import InputError, NotReady
from rocm_accept.runs.planning import job_parameters
from rocm_accept.runs.records import DataRecord
from rocm_accept.runs.targets import Target
from rocm_accept.settings import Settings
from rocm_accept.stacks.bundled import DATA, read_manifest
from rocm_accept.stacks.definitions import DEFAULT, Stack, named_stack
from rocm_accept.workloads.command import Input
from rocm_accept.workloads.commands import payload_input, user_input
from rocm_accept.workloads.library import Library, suite_members
from rocm_accept.workloads.schema import Program
from rocm_accept.workloads.templates import fill

if TYPE_CHECKING:
    from rocm_accept.data.prepare import Prepared


@dataclass(frozen=True)
class Supply:
    """What one workload reads, or why it cannot be had."""

    inputs: Mapping[str, Input]
    data: tuple[DataRecord, ...] = ()
    problem: str = ""


def distinct_inputs(supplies: Iterable[Supply]) -> list[Input]:
    return list({source.digest: source for supply in supplies for source in supply.inputs.values()}.values())


def prepare_data(name: str, settings: Settings) -> "Prepared":
    from rocm_accept.data.prepare import prepare

    folder = settings.data_dir
    if settings.bundle and not folder:
        read_manifest(settings.bundle)
        folder = settings.bundle / DATA / name
        if not folder.is_dir():
            raise InputError(f"--bundle: {settings.bundle} has no {name}; pack it with the same --suite and --only")
    return prepare(name, settings.cache, folder, settings.allow_unverified_data, settings.mirrors)


def suite_data(stack: Stack, settings: Settings, library: Library) -> list[str]:
    """The data sets that the selection needs on a stack, with no host to look at."""
    names = settings.only or suite_members(settings.suite or stack.suite, settings)
    programs = {name: library.workloads[name].program(stack.family) for name in names}
    needed = (data_names(name, program, settings, library) for name, program in programs.items() if program)
    return list(dict.fromkeys(data for each in needed for data in each))


def prefetch(settings: Settings, library: Library) -> None:
    for name in suite_data(named_stack(settings, settings.stack or DEFAULT), settings, library):
        prepare_data(name, settings)


def data_names(name: str, program: Program, settings: Settings, library: Library) -> list[str]:
    parameters = job_parameters(name, program, settings, library)
    templates = (*library.workloads[name].data, *program.data)
    return [data for template in templates if (data := fill(template, parameters, f"workload {name}"))]


def gather(
    targets: Iterable[Target], settings: Settings, library: Library, scratch: Path
) -> dict[tuple[str, str], Supply]:
    """By family and workload. A failed download costs only the workloads that need it."""
    supplies: dict[tuple[str, str], Supply] = {}
    for target in targets:
        for name in target.programs:
            key = (target.place.stack.family, name)
            if key not in supplies:
                try:
                    supplies[key] = _supply(name, target, settings, library, scratch)
                except NotReady as error:
                    supplies[key] = Supply({}, problem=str(error))
    return supplies


def _supply(name: str, target: Target, settings: Settings, library: Library, scratch: Path) -> Supply:
    inputs = {"payload": payload_input()}
    records = []
    for data in data_names(name, target.programs[name], settings, library):
        prepared = prepare_data(data, settings)
        inputs[data] = prepared.input
        records.append(DataRecord(data, prepared.checksums, prepared.verified))
    parameters = job_parameters(name, target.programs[name], settings, library)
    for input_name, parameter in library.workloads[name].files.items():
        if typed := parameters.get(parameter):
            path = Path(str(typed)).expanduser().absolute()
            if not path.exists():
                raise InputError(f"{name}.{parameter}: {path} does not exist")
            inputs[input_name] = user_input(path, scratch)
    return Supply(inputs, tuple(records))
