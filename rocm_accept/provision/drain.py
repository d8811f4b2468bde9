"""A site's commands that take a host out of service and put it back. They run on the controller."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from rocm_accept.console import progress


def for_host(command: Sequence[str], name: str) -> list[str]:
    return [word.replace("{host}", name) for word in command]


def run_for_each(command: Sequence[str], names: Sequence[str], timeout: float) -> dict[str, str]:
    """Runs the command for all hosts side by side, and returns what went wrong, by host."""
    if not command:
        return {}
    faults, running = {}, {}
    with ExitStack() as stack:
        for name in names:
            argv = for_host(command, name)
            progress.print(f"{name}: {shlex.join(argv)}", soft_wrap=True)
            try:
                running[name] = stack.enter_context(_started(argv))
            except OSError as error:
                faults[name] = f"`{shlex.join(argv)}` could not start: {error.strerror}."
        deadline = time.monotonic() + timeout
        for name, (child, output) in running.items():
            if fault := _wait(child, output, deadline):
                faults[name] = f"`{shlex.join(for_host(command, name))}` {fault}"
    return faults


@contextmanager
def _started(argv: list[str]) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        try:
            yield child, output
        finally:
            if child.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()


def _wait(child: subprocess.Popen[bytes], output: IO[bytes], deadline: float) -> str:
    try:
        code = child.wait(max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        return "did not end within provision.drain_timeout."
    output.seek(0)
    return f"ended with {code}: {output.read().decode(errors='replace').strip()[-500:]}" if code else ""
