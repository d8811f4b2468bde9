"""The one task collection behind both `invoke` and `rocm-accept`. Tasks import their work only when they run."""

from importlib import import_module

from invoke.collection import Collection

TASKS = (
    "setup",
    "verify",
    "doctor",
    "shell",
    "check",
    "samples",
    "report",
    "compare",
    "drill",
    "bundle",
    "grid",
    "analyze",
)

namespace = Collection()
for _name in TASKS:
    _task = getattr(import_module(f"{__name__}.{_name}"), _name)
    # Otherwise a new flag could change what a short one means.
    _task.auto_shortflags = False
    namespace.add_task(_task)
