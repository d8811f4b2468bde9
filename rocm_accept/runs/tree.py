"""Finds the runs in a tree of folders."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from rocm_accept.runs.folder import RunFolder

EVIDENCE = ("logs", "workloads", "expected")


def is_run(folder: Path) -> bool:
    """Also the remains of one, which must not be passed over. Any one of these names could be a stranger's."""
    run = RunFolder(folder)
    records = [path for path in (run.plan, run.summary) if os.path.lexists(path)]
    if os.path.lexists(run.hosts) or len(records) > 1:
        return True
    return any(_is_ours(path) or run.workloads.exists() or (folder / "report.html").exists() for path in records)


def _is_ours(record: Path) -> bool:
    return record.is_file() and b'"toolkit":' in record.read_bytes()


def walk(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Each folder once, in the order of their names, without entering a run's evidence."""
    seen, inside = set(), root.resolve()
    for parent, children, files in os.walk(root, onerror=on_error, followlinks=True):
        folder = Path(parent)
        # A link such as `latest` must not count a run twice, nor a loop go on for ever.
        if (real := folder.resolve()) in seen:
            children.clear()
            continue
        seen.add(real)
        # A run may hold others, as after `verify --out runs`.
        evidence = EVIDENCE if is_run(folder) else ()
        children[:] = sorted(
            name for name in children if name not in evidence and not _links_into(folder / name, inside)
        )
        for path in (folder / name for name in sorted(files)):
            if path.is_symlink() and not path.exists() and not _links_into(path, inside):
                on_error(OSError(errno.ENOENT, "it links to something that is missing, which may be a run", str(path)))
        yield folder


def _links_into(path: Path, root: Path) -> bool:
    return path.is_symlink() and Path(os.path.realpath(path)).is_relative_to(root)
