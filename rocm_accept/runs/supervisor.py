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
        self._process, self._file, self._on_output = process, log.open("wb"), on_output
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
        with self._file as log:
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
    process: Process,
    command: Command,
    log: Path,
    cancel: threading.Event,
    on_output: Callable[[bytes], None],
    on_stop: Callable[[Stop, int | None], None],
) -> None:
    """`on_stop` hears why the command stopped, and its exit code if it has one, as soon as that is known."""
    started = time.monotonic()
    copier = _Copier(process, log, on_output)
    copier.start()
    while copier.is_alive():
        silent = time.monotonic() - copier.last_heard > command.silence_limit
        hung = silent or time.monotonic() - started > command.time_limit
        if hung:
            on_stop(Stop.SILENT if silent else Stop.TIMED_OUT, None)
        if hung or cancel.is_set():
            # A program's last words on being stopped by us would read as a crash.
            copier.muted = not hung
            process.stop()
            copier.join(GRACE)
            copier.muted = True
            if hung:
                return
            raise Cancelled
        copier.join(0.1)
    if copier.error:
        raise copier.error
    # The host's clock started a moment before ours.
    timed_out = copier.exit_code == 124 and time.monotonic() - started > command.time_limit - 1
    on_stop(Stop.TIMED_OUT if timed_out else Stop.EXITED, copier.exit_code)
