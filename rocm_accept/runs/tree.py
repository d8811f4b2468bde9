"""Finds the runs in a tree of folders."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from rocm_accept.runs.folder import RunFolder


def is_run(folder: Path) -> bool:
    """Also one that has lost its plan, which must not be passed over. Any one of these names could be a stranger's."""
    run = RunFolder(folder)
    parts = (run.plan, run.summary, run.workloads, folder / "report.html")
    return os.path.lexists(run.hosts) or sum(map(os.path.lexists, parts)) > 1


def walk(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Each folder once, in the order of their names, without entering a run."""
    seen, inside = set(), root.resolve()
    for parent, children, _ in os.walk(root, onerror=on_error, followlinks=True):
        folder = Path(parent)
        # A link such as `latest` must not count a run twice, nor a loop go on for ever.
        is_new = (real := folder.resolve()) not in seen
        seen.add(real)
        entered = sorted(children) if is_new and not is_run(folder) else []
        children[:] = [name for name in entered if not _links_into(folder / name, inside)]
        if is_new:
            yield folder


def _links_into(path: Path, root: Path) -> bool:
    return path.is_symlink() and path.resolve().is_relative_to(root)
