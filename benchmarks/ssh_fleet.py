"""A 30 s idle workload on 32 SSH hosts against one. Each host is a container with its own sshd on loopback.

TEST_DOCKER_HOST=... python -m benchmarks.ssh_fleet
"""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.overhead import TOOL, seconds
from tests.rigs.engine import Engine
from tests.rigs.site import SCORE, scoring
from tests.rigs.sshd import SshHosts

HOSTS = 32


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        fleet = SshHosts(Engine(os.environ["TEST_DOCKER_HOST"]), Path(scratch))
        program = {"command": ["sh", "-c", scoring(midway="sleep 30")], "reader": "jsonl"}
        Path("workloads").mkdir()
        Path("workloads/idle.yaml").write_text(json.dumps({"programs": {"any": program}, "expect": SCORE}))
        stacks = {"plain": {"family": "caffe", "device": "cpu"}}
        settings = {"stack": "plain", "stacks": stacks, "workloads": "workloads", "only": "idle"}
        Path("rocm-accept.yaml").write_text(json.dumps(settings | {"ssh_config": str(fleet.config)}))
        try:
            for number in range(HOSTS + 1):
                fleet.start(f"host{number}")
            one, many = (seconds([TOOL, "verify", "--hosts", hosts]) for hosts in ("host0", f"host[1-{HOSTS}]"))
        finally:
            fleet.remove_all()
    print(f"1 host {one:.1f} s, {HOSTS} hosts {many:.1f} s: {many / one:.2f} times as long")


if __name__ == "__main__":
    main()
