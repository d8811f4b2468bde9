"""A site with small shell workloads of its own, and runs of them through the real command line."""

import json
import os
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

AMD = {"device": "gpu", "device_vendor": "amd", "device_name": "AMD Instinct MI300X", "rocm_version": "7.2.4"}
SCORE = {"checks": [{"id": "score", "metric": "score", "above": 0.9}]}


def say(**record):
    return f"echo {shlex.quote(json.dumps(record))}\n"


def facts(stated):
    return "".join(say(fact=name, value=value) for name, value in stated.items())


def scoring(value=0.95, stated=AMD, midway=":"):
    """A script that states these facts, runs `midway` and reports a score, which may be a shell expression."""
    score = f"""echo '{{"metric": "score", "value": '{value}'}}'\n"""
    return f"{say(event='start')}{facts(stated)}{midway}\n{score}{say(event='done')}"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def alive(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def verdict(self):
        return self.summary["verdict"]

    @property
    def host(self):
        return self.summary["hosts"][0]

    @property
    def findings(self):
        return [each for host in self.summary["hosts"] for part in (host, *host["jobs"]) for each in part["findings"]]

    @property
    def blocking(self):
        bad = ("fail", "inconclusive")
        return {each["id"]: each["outcome"] for each in self.findings if each["outcome"] in bad and not each["waiver"]}

    def finding(self, name):
        return next(each for each in self.findings if each["id"] == name)


class Site:
    """Its suite `own` holds every workload added. The stack `gpu` is native and needs an AMD GPU."""

    def __init__(self, root, cli):
        self.root, self._cli, self._runs = root, cli, 0
        self.settings = {
            "workloads": str(root / "workloads"),
            "suite": "own",
            "suites": {"own": []},
            "stacks": {"gpu": {"family": "caffe"}, "plain": {"family": "caffe", "device": "cpu"}},
        }
        (root / "workloads").mkdir()

    def add(self, name, script, expect=SCORE, **fields):
        program = {"command": ["sh", "-c", script], "reader": "jsonl"}
        self.write(f"workloads/{name}.yaml", {"programs": {"any": program}, "expect": expect, **fields})
        self.settings["suites"]["own"].append(name)
        self.configure()

    def configure(self, **settings):
        self.settings |= settings
        self.write("rocm-accept.yaml", self.settings)

    def write(self, name, document):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(json.dumps(document))
        return self.root / name

    def verify(self, *flags, stack="plain"):
        self._runs += 1
        folder = self.root / f"run{self._runs}"
        called = self._cli("verify", "--stack", stack, "--out", folder, *flags)
        return Run(called.code, called.out, called.err, folder)

    def resume(self, folder, *flags):
        called = self._cli("verify", "--resume", folder, *flags)
        return Run(called.code, called.out, called.err, folder)


@pytest.fixture
def site(workdir, cli):
    return Site(workdir, cli)


@pytest.fixture
def gpu_machine(fake_machine, monkeypatch):
    """The command line takes this machine, with one GPU so far, for the local one."""
    fake_machine.first = fake_machine.add_gpu()
    monkeypatch.setattr("rocm_accept.hosts.inventory.LocalHost", fake_machine.host)
    return fake_machine
