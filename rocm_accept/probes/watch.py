"""Evidence of how the GPUs fared during one job, written as it arrives."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rocm_accept.errors import HostLost, NotReady
from rocm_accept.hosts.host import Host, Process
from rocm_accept.probes.machine import Gpu
from rocm_accept.probes.scripts import probe_command
from rocm_accept.probes.watch_log import KERNEL_LOG, RECOVERED_LOG, WATCH_LOG, read_watch_log

# A GPU in the middle of a reset keeps its counters' reader waiting.
_PATIENCE = 30


class _Signals:
    def __init__(self) -> None:
        self.ready = threading.Event()
        # The job began before the watch did. What is seen still counts, but the record never gets its end.
        self.late = threading.Event()
        # The job's files are being sealed, so nothing more may be written.
        self.abandoned = threading.Event()


@contextmanager
def watch(host: Host, gpus: Sequence[Gpu], folder: Path) -> Iterator[None]:
    """A watch that fails does not stop the job. It leaves incomplete evidence, which cannot pass."""
    if not gpus:
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    process = host.start(probe_command("watch", *dict.fromkeys(gpu.address for gpu in gpus)))
    signals = _Signals()
    recorder = threading.Thread(target=_record, args=(process, folder, signals), daemon=True)
    recorder.start()
    try:
        if not signals.ready.wait(_PATIENCE):
            signals.late.set()
        yield
    finally:
        process.stop()
        recorder.join(_PATIENCE)
        signals.abandoned.set()


def recover_kernel_log(host: Host, folder: Path) -> None:
    """For a job that was cut off: add what the kernel logged from its start to the end of that boot, or to now."""
    log = read_watch_log(folder)
    if log.started is None or log.ended is not None or (folder / RECOVERED_LOG).exists():
        return
    output = host.run(probe_command("recover", log.boot.replace("-", ""), str(int(log.started)), log.after_line))
    if not output.stdout:
        raise NotReady(f"The kernel log of {host.name} could not be fetched: {output.stderr.strip()}")
    (folder / RECOVERED_LOG).write_text(output.stdout, encoding="utf-8")


def _record(process: Process, folder: Path, signals: _Signals) -> None:
    # A full disk or a lost host also ends the job, which reports it.
    with suppress(OSError, HostLost):
        try:
            with (folder / WATCH_LOG).open("wb") as events, (folder / KERNEL_LOG).open("wb") as kernel:
                for lines in _whole_lines(process.chunks()):
                    if signals.abandoned.is_set():
                        break
                    messages = [line.removeprefix(b"kernel ") for line in lines if line.startswith(b"kernel ")]
                    kernel.writelines(messages)
                    kernel.flush()
                    left_out = (b"kernel ", b"end ") if signals.late.is_set() else (b"kernel ",)
                    events.writelines(line for line in lines if not line.startswith(left_out))
                    events.flush()
                    # The next thing that a faulting GPU does may be to take this machine down.
                    if messages:
                        os.fsync(kernel.fileno())
                    if b"ready\n" in lines:
                        os.fsync(events.fileno())
                        signals.ready.set()
        finally:
            signals.ready.set()
            process.stop()
            process.wait()


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield [line + b"\n" for line in lines]
