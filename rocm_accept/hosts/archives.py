"""The tar streams in which files go to and come from containers and remote hosts."""

import io
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

# The last member of an input, so that a copy that was cut short is never taken for whole.
COMPLETE = ".complete"


def _readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    member.uid = member.gid = 0
    return member


@contextmanager
def packed(folder: Path) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=_readable_by_all)
            archive.addfile(tarfile.TarInfo(COMPLETE))
        file.seek(0)
        yield file


def folders(paths: Iterable[str], uid: int, gid: int) -> bytes:
    """Empty folders that belong to this user."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for path in paths:
            member = tarfile.TarInfo(path.lstrip("/"))
            member.type, member.mode, member.uid, member.gid = tarfile.DIRTYPE, 0o755, uid, gid
            archive.addfile(member)
    return content.getvalue()


def unpack(chunks: Iterable[bytes], target: Path) -> None:
    """Only plain files, and only inside the target. (Debian 12's Python has no `tarfile.data_filter`.)"""
    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            for member in archive:
                path = (target / member.name).resolve()
                if member.isfile() and path.is_relative_to(target.resolve()):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    archive.makefile(member, str(path))
