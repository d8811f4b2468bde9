"""Runs one job and leaves its evidence."""

import re
import signal
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from rocm_accept.errors import HostLost, NotReady
from rocm_accept.hosts.host import Host
from rocm_accept.probes.machine import Gpu
from rocm_accept.probes.watch import watch
from rocm_accept.runs.folder import COMMAND, ENDING, OUTPUT, OUTPUTS, checksums, write_record
from rocm_accept.runs.records import CommandRecord, JobEnding, Stop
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
    result: tuple[Stop, int | None] | None = None
    detail = ""
    try:
        with watch(host, gpus, folder), launcher.launch(command, gpus, folder.name, folder / OUTPUTS) as process:
            result = supervise(process, command, folder / OUTPUT, cancel, on_output)
    except (NotReady, OSError) as error:
        # With no exit code, a lost connection cannot be told from a hang. Other trouble does not undo what was seen.
        if isinstance(error, HostLost) and (not result or result[1] is None):
            raise
        detail = str(error)
    stop, exit_code = result or (Stop.NOT_RUN, None)
    # A fault never sends this signal. Schedulers, shutdowns and people do.
    if (stop, exit_code) == (Stop.EXITED, 128 + signal.SIGTERM):
        stop, detail = Stop.NOT_RUN, "it was stopped from outside, by SIGTERM"
    end_job(folder, stop, exit_code, started, detail)


def end_job(folder: Path, stop: Stop, exit_code: int | None, started: float, detail: str) -> None:
    ending = JobEnding(stop, exit_code, started, time.time(), detail, checksums(folder, folder.rglob("*")))
    write_record(folder / ENDING, ending)


def _record(command: Command) -> CommandRecord:
    return CommandRecord(
        command.argv,
        {name: "(withheld)" if _SECRET.search(name) else value for name, value in command.env.items()},
        {name: source.digest for name, source in command.inputs.items()},
        command.time_limit,
        command.silence_limit,
    )
