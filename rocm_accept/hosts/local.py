"""The machine that the toolkit itself runs on."""

import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from rocm_accept.hosts.host import Output, time_limited


class LocalProcess:
    def __init__(self, argv: Sequence[str]) -> None:
        # Its own session keeps Ctrl+C away from it, so that it is stopped in order and not judged as a crash.
        self._child = subprocess.Popen(
            argv,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def chunks(self) -> Iterator[bytes]:
        assert self._child.stdout
        with self._child.stdout as output:
            while chunk := output.read(65536):
                yield chunk

    def stop(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()

    def wait(self) -> int:
        code = self._child.wait()
        return 128 - code if code < 0 else code


class LocalHost:
    is_local = True

    def __init__(self, name: str = "") -> None:
        self.name = name or socket.gethostname()

    def run(self, argv: Sequence[str], timeout: float = 60) -> Output:
        try:
            done = subprocess.run(
                time_limited(argv, timeout),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
                # A process that is stuck in a hung driver survives the kill and keeps its output open.
                timeout=timeout + 15,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Output(124, "", f"{argv[0]} is stuck and cannot be killed")
        return Output(done.returncode, done.stdout, done.stderr)

    def start(self, argv: Sequence[str]) -> LocalProcess:
        return LocalProcess(argv)

    def put(self, source: Path, target: PurePosixPath) -> None:
        shutil.copytree(source, target)

    def get(self, source: PurePosixPath, target: Path) -> None:
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)

    def docker_url(self) -> None:
        return None

    def close(self) -> None:
        """There is no connection to close."""
