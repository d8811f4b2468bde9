"""Starts commands in Apptainer, for clusters that allow no Docker."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from rocm_accept.errors import NotReady
from rocm_accept.hosts.holds import try_lock
from rocm_accept.hosts.host import Host, checked_run
from rocm_accept.probes.machine import Machine
from rocm_accept.stacks.native import NativeLauncher

PULL_LIMIT = 4 * 3600


class ApptainerLauncher(NativeLauncher):
    """`image` is a SIF file on the host, or an address such as docker://rocm/pytorch:TAG, which is pulled once."""

    def __init__(self, host: Host, machine: Machine, image: str) -> None:
        super().__init__(host, machine)
        if host.run(["apptainer", "--version"]).exit_code:
            raise NotReady(f"`apptainer` is not on the PATH of {host.name}; load its module before the run")
        self.file = self._pulled(image) if re.match(r"[a-z-]+:", image) else image
        header = checked_run(host, ["apptainer", "sif", "header", self.file])
        self.image_id = "sif:" + "".join(re.findall(r"^ID:\s*(\S+)", header, re.MULTILINE))

    def prefix(self, folder: PurePosixPath) -> Sequence[str]:
        # Not --rocm, which would put the host's libraries in the place of those under test. /dev is bound anyway.
        places = ["--home", str(folder), "--pwd", str(folder), "--bind", f"{self.store}:{self.store}:ro"]
        return ["apptainer", "--quiet", "exec", *places, self.file]

    def _pulled(self, address: str) -> str:
        name = hashlib.sha256(address.encode()).hexdigest()[:24]
        file = f"{self.store}/{name}.sif"
        script = 'test -f "$1" || { apptainer --quiet pull --force "$1.$3" "$2" && mv "$1.$3" "$1"; }'
        with try_lock(self.host, name, PULL_LIMIT):
            checked_run(self.host, ["sh", "-c", script, "pull", file, address, self.machine.hostname], PULL_LIMIT)
        return file
