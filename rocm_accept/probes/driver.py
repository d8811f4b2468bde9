"""Which amdgpu module is loaded, and which is installed."""

import re
from collections.abc import Mapping

from rocm_accept.probes.survey import Survey

IN_TREE = "in-tree"
MODULE = "/sys/module/amdgpu"


def loaded_driver(survey: Survey) -> str:
    """The kernel's own module declares no version. If it is built in, only its compute topology shows it."""
    if f"{MODULE}/initstate" not in survey.files and not survey.matching(r"/sys/class/kfd/.*"):
        return ""
    return survey.file(f"{MODULE}/version") or IN_TREE


def module_on_disk(survey: Survey) -> dict[str, str]:
    """`filename`, `version` and `srcversion`, as far as modinfo gives them."""
    return dict(re.findall(r"^(filename|version|srcversion): +(.+)$", survey.output("modinfo"), re.MULTILINE))


def packaged_driver(packages: Mapping[str, str]) -> tuple[str, str]:
    """The module version and the release of amdgpu-dkms: 1:6.12.12.60401-2164967 is 6.12.12 of release 6.4.1."""
    match = re.match(r"(?:\d+:)?(\d+(?:\.\d+)+?)(?:\.(\d{5}|\d{8}))?-", packages.get("amdgpu-dkms", ""))
    if not match:
        return "", ""
    if not match[2]:
        return match[1], ""
    digits = match[2].zfill(6)
    parts = [int(digits[start : start + 2]) for start in range(0, len(digits), 2)]
    return match[1], ".".join(map(str, parts if parts[-1] else parts[:3]))


def is_same_build(survey: Survey) -> bool:
    """Several releases share a module version; the checksum of their source tells them apart."""
    loaded, on_disk = survey.file(f"{MODULE}/srcversion"), module_on_disk(survey).get("srcversion")
    return not loaded or not on_disk or loaded == on_disk
