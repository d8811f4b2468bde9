"""Runs one job and leaves its evidence."""

import re
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rocm_accept.checksums import checksums
from rocm_accept.errors import HostLost, NotReady
from rocm_accept.hosts.host import Host
from rocm_accept.probes.machine import Gpu
from rocm_accept.probes.watch import watch
from rocm_accept.runs.folder import COMMAND, ENDING, OUTPUT, OUTPUTS, STOP
from rocm_accept.runs.records import CommandRecord, JobEnding, Stop
from rocm_accept.runs.storage import write_record
from rocm_accept.runs.supervisor import supervise
from rocm_accept.stacks.launcher import Launcher
from rocm_accept.workloads.command import Command

_SECRET = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|PROXY", re.IGNORECASE)


def execute(
    command: Command,
    launcher: Launcher,
    host: Host,
    gpus: Sequence[Gpu],
    folder: Path,
    cancel: threading.Event,
    on_output: Callable[[bytes], None],
) -> None:
    """A job that is cancelled, or whose host is lost, gets no ending."""
    started = time.time()
    write_record(folder / COMMAND, _record(command))
    ending: JobEnding | None = None

    def on_stop(stop: Stop, exit_code: int | None) -> None:
        nonlocal ending
        ending = JobEnding(stop, exit_code, started, time.time())
        # A fault never sends this signal. Schedulers, shutdowns and people do.
        if exit_code == 128 + signal.SIGTERM:
            ending = replace(ending, stop=Stop.NOT_RUN, detail="it was stopped from outside, by SIGTERM")
        # At once, since clearing up after a hang takes long, and a kill meanwhile must not erase the failure.
        write_record(folder / STOP, ending)

    try:
        with watch(host, gpus, folder), launcher.launch(command, gpus, folder.name, folder / OUTPUTS) as process:
            supervise(process, command, folder / OUTPUT, cancel, on_output, on_stop)
    except (NotReady, OSError) as error:
        if isinstance(error, HostLost):
            raise
        ending = replace(ending or not_run(started), detail=str(error))
    assert ending
    end_job(folder, ending)


def not_run(started: float, why: str = "") -> JobEnding:
    return JobEnding(Stop.NOT_RUN, None, started, time.time(), why)


def end_job(folder: Path, ending: JobEnding) -> None:
    write_record(folder / ENDING, replace(ending, checksums=checksums(folder, folder.rglob("*"))))


def without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: "(withheld)" if _SECRET.search(name) else value for name, value in variables.items()}


def _record(command: Command) -> CommandRecord:
    return CommandRecord(
        command.argv,
        without_secrets(command.env),
        {name: source.digest for name, source in command.inputs.items()},
        command.time_limit,
        command.silence_limit,
    )
