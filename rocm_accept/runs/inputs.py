"""Gathers, on the controller, what the planned workloads read: data sets, a user's files and the payload."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rocm_accept.errors import InputError, NotReady
from rocm_accept.runs.planning import job_parameters
from rocm_accept.runs.records import DataRecord
from rocm_accept.runs.targets import Target
from rocm_accept.settings import Settings
from rocm_accept.workloads.command import Input
from rocm_accept.workloads.commands import payload_input, user_input
from rocm_accept.workloads.library import Library
from rocm_accept.workloads.templates import fill


@dataclass(frozen=True)
class Supply:
    """What one workload reads, or why it cannot be had."""

    inputs: Mapping[str, Input]
    data: tuple[DataRecord, ...] = ()
    problem: str = ""


def distinct_inputs(supplies: Iterable[Supply]) -> list[Input]:
    return list({source.digest: source for supply in supplies for source in supply.inputs.values()}.values())


def data_names(name: str, target: Target, settings: Settings, library: Library) -> list[str]:
    parameters = job_parameters(name, target, settings, library)
    templates = (*library.workloads[name].data, *target.programs[name].data)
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
    for data in data_names(name, target, settings, library):
        from rocm_accept.data.prepare import prepare

        prepared = prepare(
            data, settings.data_dir, settings.allow_unverified_data, settings.mirrors, settings.cache_dir
        )
        inputs[data] = prepared.input
        records.append(DataRecord(data, prepared.checksums, prepared.verified))
    parameters = job_parameters(name, target, settings, library)
    for input_name, parameter in library.workloads[name].files.items():
        if typed := parameters.get(parameter):
            path = Path(str(typed)).expanduser().absolute()
            if not path.exists():
                raise InputError(f"{name}.{parameter}: {path} does not exist")
            inputs[input_name] = user_input(path, scratch)
    return Supply(inputs, tuple(records))
