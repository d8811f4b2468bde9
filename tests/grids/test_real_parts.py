"""Grids of real trainings, and grids in containers, over SSH and on Slurm."""

import signal
from pathlib import Path

import pytest

from tests.rigs.site import scoring, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "grids" / "mnist.yaml"
RECHECK = {"workload": "recheck"}

pytestmark = pytest.mark.slow


def test_the_shipped_example_shortened(lab, shared):
    (lab.root / "short.yaml").write_text(EXAMPLE.read_text().replace("repetitions: 5", "repetitions: 1"))
    flags = "--stack", "cpu", "--data-dir", shared / "data/mnist", "--param", "mnist.stop_loss=0.25"
    grid = lab.call("grid", "short.yaml", *flags, "--param", "evaluate.test_iterations=20", "--out", "grid")
    assert grid.code == 0, grid.out
    assert grid.columns("param/net", "kind", "ending", "verdict") == [
        (net, kind, ending, "REHEARSED")
        for net in ("LeNet", "SmallNet")
        for kind, ending in (("training", "converged"), ("test", "completed"))
    ]
    for row in grid.rows[1::2]:
        assert int(row["iterations"]) < 1000
        # Both are the score of one model on 2,000 of the test pictures.
        assert float(row["test_accuracy"]) == pytest.approx(float(row["validation_accuracy"]), abs=0.05)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_grid_leaves_no_container(site, lab, spawn, engine, number):
    site.add("waits", scoring(midway="echo waiting; sleep 300"))
    document = {"shared": {"workload": "waits", "image": engine.base_image("trixie")}}
    process = spawn("grid", lab.write(document | {"repetitions": 2, "concurrency": 2}), "--out", "grid")
    wait_until(lambda: sum("waiting" in log.read_text() for log in lab.root.glob("grid/runs/*/logs/*/*.log")) == 2)

    def containers():
        return [each for run in lab.root.glob("grid/runs/*") for each in engine.containers_of(run, all=True)]

    assert len(containers()) == 2
    process.send_signal(number)
    process.communicate()
    wait_until(lambda: not containers(), 30 if number == signal.SIGKILL else 0)


def test_trained_on_one_host_and_tested_on_another(site, lab, ssh_hosts):
    old, new = ssh_hosts.start("old"), ssh_hosts.start("new")
    old.run(f"mkdir -p {lab.root} && chmod a+rwx {lab.root}")
    site.configure(ssh_config=str(ssh_hosts.config))
    grid = lab.grid({"threads": 3, "test": {"shared": RECHECK | {"hosts": "new"}}}, "--hosts", "old")
    assert grid.code == 0, grid.out
    assert grid.columns("host", "trained_host", "test_accuracy") == [("old", "", ""), ("new", "old", "0.915")]
    assert grid.summary(grid.rows[0])["hosts"][0]["jobs"][0]["facts"]["threads"] == "3"
    assert "model" in new.run("find /home -name model")


@pytest.mark.xdist_group("slurm")
def test_each_model_is_tested_on_the_slurm_node_that_trained_it(lab, slurm):
    grid = lab.grid({"matrix": {"hosts": "n[1-2]"}, "concurrency": 2, "test": {"shared": RECHECK}}, "--slurm")
    assert grid.code == 0, grid.out
    assert grid.columns("host", "test_accuracy") == [("n1", ""), ("n1", "0.915"), ("n2", ""), ("n2", "0.915")]
    assert len(list(grid.folder.glob("runs/*/logs/hosts/*/slurm.log"))) == 4
