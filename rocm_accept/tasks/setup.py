from typing import TYPE_CHECKING

from invoke.exceptions import Exit

from rocm_accept.tasks.flags import settings_task

if TYPE_CHECKING:
    from rocm_accept.settings import Settings


@settings_task("yes", "reboot", "slurm")
def setup(settings: "Settings") -> None:
    """Make hosts ready: driver, ROCm, MIOpen, Docker, image and data.

    What is there already is left alone, so a ready host needs no root.

    Example: rocm-accept setup --driver 30.30.4 --rocm 7.2.4 --dry-run
    """
    from rocm_accept.runs.setting_up import set_up_hosts

    if problems := set_up_hosts(settings):
        prefix = "error: {}: " if settings.hosts else "error: "
        raise Exit("\n".join(prefix.format(host) + why for host, why in problems.items() if why), code=2)
