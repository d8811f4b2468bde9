"""Times a launch as its caller feels it: by the host's clock, from an idle device to an idle device."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ..device import synchronize

FEWEST_RUNS, ENOUGH_RUNS = 5, 100
# Shorter launches are timed in batches, or the wait for the device would be most of the figure.
SHORTEST_RUN = 200e-6
WARM_UP_SHARE = 0.2
STEADY = 0.01


@dataclass(frozen=True)
class Timing:
    """Seconds a launch."""

    runs: int
    median: float
    p90: float
    p99: float
    uncertainty: float


def timed(launch: Callable[[], object], device: torch.device, count: int = 1) -> float:
    synchronize(device)
    start = time.perf_counter()
    for _ in range(count):
        launch()
    synchronize(device)
    return (time.perf_counter() - start) / count


def measure(launch: Callable[[], object], device: torch.device, budget: float) -> Timing:
    """Warms up, then runs until the median is steady or `budget` seconds are spent. The first call must be over."""
    start = time.perf_counter()
    quickest = timed(launch, device)
    while time.perf_counter() < start + WARM_UP_SHARE * budget:
        quickest = min(quickest, timed(launch, device))
    batch = math.ceil(SHORTEST_RUN / quickest)
    times: list[float] = []
    while len(times) < FEWEST_RUNS or time.perf_counter() < start + budget:
        times.append(timed(launch, device, batch))
        if len(times) % ENOUGH_RUNS == 0 and _uncertainty(times) < STEADY:
            break
    median, p90, p99 = np.percentile(times, [50, 90, 99]).tolist()
    return Timing(len(times), median, p90, p99, _uncertainty(times))


def _uncertainty(times: list[float]) -> float:
    """Half the width of the median's 95% interval, as a share of it: the notch of a box plot."""
    low, median, high = np.percentile(times, [25, 50, 75])
    return float(1.57 * (high - low) / math.sqrt(len(times)) / median)


def peak_memory(launch: Callable[[], object], device: torch.device) -> int:
    """The most bytes that one launch holds beyond its inputs: its results and its workspace."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        launch()
        return torch.cuda.max_memory_allocated(device) - before
    # The CPU's allocator keeps no statistics, but tells the profiler of each allocation.
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        launch()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate((event.nbytes() for event in events if event.name() == "[memory]"), initial=0))
