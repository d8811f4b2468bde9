"""However a grid is stopped, nothing goes on running, and resuming loses and doubles nothing."""

import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.rigs.site import alive, wait_until

GRID = {"matrix": {"fate": ["ends", "waits"]}, "repetitions": 2, "concurrency": 2}


def sleepers(lab, number):
    pids = lab.root / "pids"
    wait_until(lambda: pids.exists() and len(pids.read_text().split()) == number)
    return list(map(int, pids.read_text().split()))


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(") ")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family[1:]


@pytest.mark.slow
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_grid_leaves_nothing_running_and_can_be_finished(lab, spawn, number, code):
    process = spawn("grid", lab.write(GRID), "--out", "grid")
    waiting = sleepers(lab, 2)
    started = descendants(process.pid)
    assert set(waiting) < set(started)
    assert "still being run" in lab.call("grid", "--resume", "grid").err

    process.send_signal(number)
    _, err = process.communicate()
    assert (process.returncode, "Traceback" in err) == (code, False)
    if number != signal.SIGKILL:
        assert "grid --resume" in err
        assert not any(map(alive, waiting))
    wait_until(lambda: not any(map(alive, started)), 30)
    assert lab.call("analyze", "grid").columns("ending") == [("iteration limit",)] * 2 + [("interrupted",)] * 2
    assert lab.call("grid", "--resume", "grid", "--dry-run").out.endswith("2 runs left\n")

    (lab.root / "go").touch()
    resumed = lab.call("grid", "--resume", "grid")
    assert (resumed.code, resumed.columns("seed", "passed")) == (0, [("1", "True"), ("2", "True")] * 2)
    assert lab.starts == ["1 ends", "1 waits", "1 waits", "2 ends", "2 waits", "2 waits"]


def test_a_run_without_a_plan_starts_anew_unless_it_has_evidence(lab):
    grid = lab.grid({"repetitions": 2, "concurrency": 2})
    unplanned, damaged = (grid.folder / row["run"] for row in grid.rows)
    shutil.rmtree(unplanned)
    (unplanned / "workloads").mkdir(parents=True)
    (damaged / "plan.json").unlink()
    resumed = lab.call("grid", "--resume", "grid")
    assert (resumed.code, resumed.columns("ending")) == (2, [("iteration limit",), ("damaged",)])
    assert lab.starts == ["1 ends", "1 ends", "2 ends"]
    assert list(damaged.glob("logs/*/output.log"))


def test_resume_refuses_to_become_another_grid(lab):
    lab.grid({"shared": {"iterations": 5}})
    assert "seed was not set and is now 5" in lab.call("grid", "--resume", "grid", "--seed", "5").err
    assert "is not the file that the grid began with" in lab.call("grid", lab.write({}), "--resume", "grid").err
    next(lab.root.glob("grid/marks/*/fit.yaml")).write_text("checks: []")
    assert "no longer what the grid began with" in lab.call("grid", "--resume", "grid").err
