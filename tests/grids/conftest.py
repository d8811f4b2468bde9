"""A site whose training and test are shell scripts."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.rigs.site import say

# Accuracy is 0.9 and the seed's digit, and the checkpoint holds it. `fate` says how the training ends.
TRAIN = f"""
echo "$1 $2" >> ROOT/starts
{say(event="start")}
measure() {{ echo '{{"metric": "'$1'", "value": '$2', "metadata": {{"iteration": '$3'}}}}'; }}
state() {{ echo '{{"fact": "'$1'", "value": "'"$2"'"}}'; }}
state iterations $3
state threads "$OMP_NUM_THREADS"
measure test/accuracy 0.1 0
reason="iteration limit"
case $2 in
converges) reason=converged ;;
diverges) measure train/loss NaN 1 ;;
crashes) exit 3 ;;
hangs) sleep 300 ;;
waits) [ -e ROOT/go ] || {{ sleep 300 & echo $! >> ROOT/pids; wait; }} ;;
meets) touch ROOT/met-$1; while [ ! -e ROOT/met-1 ] || [ ! -e ROOT/met-2 ]; do sleep 0.05; done ;;
esac
measure test/accuracy 0.9$1 $3
echo 0.9$1 > outputs/model
state stop_reason "$reason"
state checkpoint outputs/model
{say(event="done")}
"""
TEST = f"""
{say(event="start")}
echo '{{"metric": "test/accuracy", "value": '$(cat inputs/checkpoint/model)'5}}'
{say(event="done")}
"""
ACCURACY = {"id": "accuracy", "metric": "test/accuracy", "above": 0.9}


@dataclass(frozen=True)
class Grid:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def rows(self):
        with (self.folder / "analysis.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def columns(self, *names):
        return [tuple(row[name] for name in names) for row in self.rows]

    def summary(self, row):
        return json.loads((self.folder / row["run"] / "run.json").read_text())


class Lab:
    def __init__(self, site, cli):
        self.site, self.cli, self.root = site, cli, site.root
        train = ["sh", "-c", TRAIN.replace("ROOT", str(site.root)), "fit", "{{ seed }}", "{{ fate }}"]
        site.add(
            "fit",
            "",
            programs={"any": {"command": [*train, "{{ iterations }}"], "reader": "jsonl"}},
            parameters={"iterations": 100, "learning_rate": 0.01, "fate": "ends", "limit": 600, "note": ""},
            time_limit="{{ limit }}",
            expect={"recipe": {"iterations": 100}, "checks": [ACCURACY | {"where": {"iteration": 100}}]},
        )
        files = {"checkpoint": "checkpoint"}
        site.add("recheck", TEST, {"checks": [ACCURACY]}, files=files, parameters={"checkpoint": ""})
        stacks = site.settings["stacks"] | {"spare": {"based_on": "plain"}}
        site.configure(suites={"own": ["fit"]}, stacks=stacks)

    def write(self, document):
        shared = {"workload": "fit", "stack": "plain"} | document.get("shared", {})
        return self.site.write("grid.yaml", document | {"shared": shared})

    def grid(self, document, *flags, out="grid"):
        return self.call("grid", self.write(document), "--out", out, *flags, out=out)

    def call(self, *words, out="grid"):
        called = self.cli(*words)
        return Grid(called.code, called.out, called.err, self.root / out)

    @property
    def starts(self):
        return sorted((self.root / "starts").read_text().splitlines())


@pytest.fixture
def lab(site, cli):
    return Lab(site, cli)
