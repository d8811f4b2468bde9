"""The flags that stand for settings, and the kind of task that takes them."""

from collections.abc import Callable, Sequence
from typing import Any

from invoke.parser.argument import Argument
from invoke.tasks import Task

FLAGS: dict[str, tuple[type, str]] = {
    "stack": (str, "hipcaffe, pytorch, caffe-cpu, cpu or a site's own. Default: picked by the GPU found."),
    "suite": (str, "smoke, quickstart, full or a site's own. Default: the stack's."),
    "only": (str, "Run just these workloads, separated by commas."),
    "hosts": (str, "SSH hosts (user@host:port), ranges (gpu[01-64]) or FILE[:GROUP]. Default: this machine."),
    "gpus": (str, "Indices, PCI addresses or UUIDs, separated by commas. Default: all."),
    "driver": (str, "The driver to install, and the one that must be loaded."),
    "rocm": (str, "The ROCm release to install, and the one that must do the work."),
    "image": (str, "Use this ready image instead of building one."),
    "native": (bool, "Run on the host's own Python and ROCm, with no container."),
    "apptainer": (bool, "Run in Apptainer instead of Docker; --image may then be a SIF file."),
    "ssh_config": (str, "Use this file instead of ~/.ssh/config."),
    "slurm": (bool, "Submit a job for each node of --hosts, or of --partition, instead of using SSH."),
    "partition": (str, "The Slurm partition."),
    "account": (str, "The Slurm account."),
    "reservation": (str, "The Slurm reservation."),
    "time": (str, "Each Slurm job's time limit, as sbatch takes it."),
    "gres": (str, "The GPUs to ask Slurm for, such as gpu:2. Default: the whole node and all its GPUs."),
    "data_dir": (str, "Take data sets from this folder, packed or unpacked, instead of downloading them."),
    "allow_unverified_data": (bool, "Use data with other checksums. Such a run is never ACCEPTED."),
    "bundle": (str, "Take images and data from this bundle, and contact nothing on the internet."),
    "parallel": (str, "How many hosts to work on at once. Default: 32."),
    "settings": (str, "The settings file. Default: rocm-accept.yaml, if there is one."),
    "dry_run": (bool, "Print the plan and change nothing."),
    "yes": (bool, "Let setup go on without asking before removing or replacing anything."),
    "reboot": (bool, "Let setup reboot a remote host where the driver needs it, and wait for it."),
    "out": (str, "The run folder; it must be new or empty. Default: a new one under runs/."),
    "label": (str, "A title for the run, shown in its reports."),
    "repeat": (str, "Run each workload this many times, each in a fresh process."),
    "seed": (str, "The seed of the first repetition. Default: 1."),
    "param": (list, "Change a workload's parameter: WORKLOAD.NAME=VALUE. Such a run is never ACCEPTED. Repeatable."),
    "duration": (str, "How long the soak lasts, such as 90s, 30m or 8h."),
    "baseline": (str, "Reject a host that is slower or worse than in this earlier run."),
    "tolerance": (str, "How much slower than the baseline is tolerated: a percentage or a file. Default: 5%."),
    "resume": (str, "Finish this interrupted run."),
    "expect": (str, "A folder of pass marks that replace the built-in ones of the same name."),
    "expect_host": (str, "A host expectation (see doctor) that each machine must match."),
    "waivers": (str, "A file of waived findings."),
    "workloads": (str, "A folder of a site's own workloads, one YAML file each."),
    "require_accepted": (bool, "Exit 2 on REHEARSED and PARTIAL too."),
}

SELECTION = (
    *("stack", "suite", "only", "hosts", "gpus", "driver", "rocm", "image", "native", "data_dir"),
    *("allow_unverified_data", "bundle", "workloads", "apptainer", "ssh_config", "parallel", "settings", "dry_run"),
)
SLURM = ("slurm", "partition", "account", "reservation", "time", "gres")


class SettingsTask(Task[Callable[..., Any]]):
    """A task whose first argument is the settings of the whole command line, in place of Invoke's context."""

    def __init__(self, body: Callable[..., Any], flags: Sequence[str], **options: Any) -> None:
        super().__init__(body, **options)
        self.flags = (*SELECTION, *flags)

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [*super().get_arguments(ignore_unknown_help), *map(_argument, self.flags)]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("flags", None)
        return self.body(kwargs.pop("settings"), **kwargs)


def _argument(name: str) -> Argument:
    kind, text = FLAGS[name]
    default = {bool: False, list: []}.get(kind)
    alias = name if "_" in name else None
    return Argument(names=[name.replace("_", "-")], attr_name=alias, kind=kind, default=default, help=text)


def settings_task(*flags: str, **options: Any) -> Callable[[Callable[..., Any]], SettingsTask]:
    """Declare a task that takes the selection and these further flags; `options` are those of Invoke's `task`."""
    return lambda body: SettingsTask(body, flags, **options)
