"""Runs the operators in a child process, and starts another after each one that crashes or hangs."""

import multiprocessing
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

from .bench import Bench, Row
from .selection import Choice

# After so many in a row the device itself has stopped, and each further operator would only wait out its limit.
MOST_HANGS = 3
SECONDS_TO_END = 10


def run_isolated(choices: Sequence[Choice], open_bench: Callable[[bool], Bench], time_limit: float) -> Iterator[Row]:
    """`open_bench` runs in each child, and is told whether that is the first. This process never touches the device."""
    done = hangs = 0
    while done < len(choices) and hangs < MOST_HANGS:
        # A fork has PyTorch imported already, which saves seconds after each crash.
        context = multiprocessing.get_context("fork")
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(choices[done:], open_bench, done == 0, writer), daemon=True)
        child.start()
        writer.close()
        stage, error = None, ""
        for kind, content in _messages(reader, time_limit):
            if kind == "row":
                yield content
            elif kind == "finished":
                done, hangs = done + 1, 0
            elif kind == "stage":
                stage = content
            else:
                error, hangs = content, hangs + (kind == "hung")
        child.join(0 if error else SECONDS_TO_END)
        error = error or _ending(child.exitcode)
        child.kill()
        child.join(SECONDS_TO_END)
        reader.close()
        if stage is None:
            raise SystemExit(f"error: the device could not be opened: {error}")
        if done < len(choices):
            # Until a pass begins, the work is the reference's, on the host.
            yield choices[done].labels(stage) | {"status": "crashed" if stage else "not run", "detail": error}
            done += 1
    for choice in choices[done:]:
        yield choice.labels() | {"status": "not run", "detail": f"{MOST_HANGS} operators in a row hung before it"}


def _work(choices: Sequence[Choice], open_bench: Callable[[bool], Bench], first: bool, writer: Connection) -> None:
    try:
        bench = open_bench(first)
        bench.begin = lambda stage: writer.send(("stage", stage))
        for choice in choices:
            bench.begin("")
            for row in bench.run(choice):
                writer.send(("row", row))
            writer.send(("finished", None))
    except Exception as error:
        # A GPU's errors stick to the process that met them, so this one goes no further.
        traceback.print_exc()
        writer.send(("error", f"{type(error).__name__}: {error}".splitlines()[0]))


def _messages(reader: Connection, time_limit: float) -> Iterator[tuple[str, Any]]:
    while reader.poll(time_limit):
        try:
            yield reader.recv()
        except EOFError:
            return
    yield "hung", f"no result within {time_limit:g} s"


def _ending(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"the process ended with exit code {exit_code}"
