import itertools

import pytest
import torch

from rocm_accept.payload.operators import tables, timing

CPU = torch.device("cpu")


class Queue:
    """A device whose work takes time only when someone waits for it, on a clock of its own."""

    def __init__(self, monkeypatch, costs):
        self.now, self.waiting, self.costs = 0.0, 0.0, iter(costs)
        monkeypatch.setattr(timing, "synchronize", self.wait)
        monkeypatch.setattr(timing, "time", self)

    def perf_counter(self):
        return self.now

    def launch(self):
        self.waiting += next(self.costs)

    def wait(self, _):
        self.now, self.waiting = self.now + self.waiting + 10e-6, 0.0


def test_it_waits_for_the_device_leaves_out_the_warm_up_and_stops_when_steady(monkeypatch):
    queue = Queue(monkeypatch, itertools.chain([0.05] * 10, itertools.repeat(0.002)))
    result = timing.measure(queue.launch, CPU, budget=10)
    assert (result.median, result.p99) == pytest.approx((0.002, 0.002), rel=0.01)
    assert result.runs == timing.ENOUGH_RUNS


def test_a_noisy_launch_uses_its_whole_budget_and_shows_its_tail(monkeypatch):
    queue = Queue(monkeypatch, itertools.cycle([0.001, 0.002, 0.002, 0.003, 0.010]))
    result = timing.measure(queue.launch, CPU, budget=2)
    assert (result.median, result.p90, queue.now) == pytest.approx((0.002, 0.010, 2), rel=0.01)


def test_a_short_launch_is_not_swamped_by_the_wait(monkeypatch):
    queue = Queue(monkeypatch, itertools.repeat(10e-6))
    assert timing.measure(queue.launch, CPU, budget=0.1).median == pytest.approx(10e-6, rel=0.11)


def test_a_launch_longer_than_the_budget_still_gets_several_runs(monkeypatch):
    queue = Queue(monkeypatch, itertools.repeat(3))
    assert timing.measure(queue.launch, CPU, budget=1).runs == timing.FEWEST_RUNS


def test_peak_memory_counts_a_workspace_that_is_freed_again():
    assert timing.peak_memory(lambda: (torch.empty(1 << 18), torch.empty(1 << 18))[0], CPU) == 2 << 20


def test_an_error_message_stays_text_in_markdown():
    row = {"operator": "gemm", "status": "crashed", "detail": "a | b\n<img src=x> [c](d)"}
    assert "| gemm | crashed | a \\| b \\<img src=x\\> \\[c\\](d) |" in tables.markdown([row])
