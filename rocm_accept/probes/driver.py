"""Which amdgpu module is loaded, and which is installed."""

import re
from collections.abc import Mapping

from rocm_accept.probes.survey import Survey
from rocm_accept.releases.versions import IN_TREE, numbers

MODULE = "/sys/module/amdgpu"
# `setup` leaves this when it replaces a loaded driver, and a boot takes it away.
REBOOT_NEEDED = "/run/rocm-accept/reboot-needed"


def loaded_driver(survey: Survey) -> str:
    """The kernel's own module declares no version. If it is built in, only its compute topology shows it."""
    if f"{MODULE}/initstate" not in survey.files and not survey.matching(r"/sys/class/kfd/.*"):
        return ""
    return survey.file(f"{MODULE}/version") or IN_TREE


def module_on_disk(survey: Survey) -> dict[str, str]:
    """`filename`, `version` and `srcversion`, as far as modinfo gives them."""
    return dict(re.findall(r"^(filename|version|srcversion): +(.+)$", survey.output("modinfo"), re.MULTILINE))


def is_same_build(survey: Survey) -> bool:
    """Several releases share a module version; the checksum of their source tells most of them apart."""
    if REBOOT_NEEDED in survey.files:
        return False
    loaded, on_disk = survey.file(f"{MODULE}/srcversion"), module_on_disk(survey).get("srcversion")
    return not loaded or not on_disk or loaded == on_disk


def package_of_loaded(survey: Survey, packages: Mapping[str, str]) -> str:
    """The version of amdgpu-dkms, if the loaded module is its own: 1:6.12.12.60401-2164967 holds module 6.12.12."""
    package, module = packages.get("amdgpu-dkms", ""), numbers(loaded_driver(survey))
    return package if module and numbers(package)[: len(module)] == module and is_same_build(survey) else ""
