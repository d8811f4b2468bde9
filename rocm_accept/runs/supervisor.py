"""Streams a command's output to disk, and ends the command when it falls silent or outstays its limit."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rocm_accept.hosts.host import Process
from rocm_accept.runs.records import Stop
from rocm_accept.stacks.launcher import KILL_AFTER
from rocm_accept.workloads.command import Command

GRACE = KILL_AFTER + 5
# A hang can take the machine down, and the page cache with it.
SYNC_EVERY = 1.0


class Cancelled(Exception):
    """The run is being stopped. The job gets no ending, and so counts as not run."""


class _Copier(threading.Thread):
    """A daemon, since a process stuck in the driver survives every signal and never closes its output."""

    def __init__(self, process: Process, log: Path, on_output: Callable[[bytes], None]) -> None:
        super().__init__(daemon=True)
        self._process, self._log, self._on_output = process, log, on_output
        self.last_heard = time.monotonic()
        self.muted = False
        self.exit_code: int | None = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self._copy()
            self.exit_code = self._process.wait()
        except Exception as error:
            self.error = error

    def _copy(self) -> None:
        synced = 0.0
        with self._log.open("wb") as log:
            for chunk in self._process.chunks():
                if self.muted:
                    continue
                self.last_heard = time.monotonic()
                log.write(chunk)
                log.flush()
                if self.last_heard - synced > SYNC_EVERY:
                    os.fsync(log)
                    synced = self.last_heard
                self._on_output(chunk)
            os.fsync(log)


def supervise(
    process: Process, command: Command, log: Path, cancel: threading.Event, on_output: Callable[[bytes], None]
) -> tuple[Stop, int | None]:
    """Why the command stopped, and its exit code if it has one."""
    started = time.monotonic()
    copier = _Copier(process, log, on_output)
    copier.start()
    stop = Stop.EXITED
    while copier.is_alive() and stop is Stop.EXITED and not cancel.is_set():
        copier.join(0.1)
        if time.monotonic() - copier.last_heard > command.silence_limit:
            stop = Stop.SILENT
        elif time.monotonic() - started > command.time_limit:
            stop = Stop.TIMED_OUT
    if copier.is_alive():
        # A program's last words on being stopped by us would read as a crash.
        copier.muted = stop is Stop.EXITED
        process.stop()
        copier.join(GRACE)
        if stop is Stop.EXITED:
            raise Cancelled
    elif copier.error:
        raise copier.error
    elif copier.exit_code == 124 and time.monotonic() - started > command.time_limit - 1:
        # The host's clock started a moment before ours.
        stop = Stop.TIMED_OUT
    return stop, copier.exit_code
