"""How fast `check` reads Caffe logs, and in how much memory.

    python benchmarks/caffe_logs.py [--megabytes 50 500]

Each log is one LeNet run that reports every iteration, so every line holds a number to parse: the slowest kind.
Times are of the whole command. Exits 1 unless every size is read at 15 MB/s or more in under 150 MiB.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

MIN_MEGABYTES_A_SECOND = 15
MAX_MEBIBYTES = 150

# One check on a few samples, as the built-in ones are, and one that must look at every loss.
EXPECTATION = """\
recipe: {net: LeNet, batch_size: 64}
checks:
  - {id: accuracy, metric: test/accuracy, take: last, above: 0.99}
  - {id: loss, metric: train/loss, below: 3}
"""
OPENING = """\
I0717 21:06:03.000000  9965 net.cpp:53] Initializing net from parameters:
name: "LeNet"
    batch_size: 64
I0717 21:06:03.000000  9965 solver.cpp:279] Solving LeNet
"""


def iterations() -> Iterator[str]:
    chance = random.Random(0)
    moment = datetime(2017, 7, 17, 21, 6, 3, tzinfo=UTC)
    for iteration in range(sys.maxsize):
        moment += timedelta(seconds=chance.uniform(0.015, 0.025))
        head, loss = f"I{moment:%m%d %H:%M:%S.%f}  9965", f"{chance.random():.6g}"
        if iteration % 500 == 0:
            yield f"{head} solver.cpp:330] Iteration {iteration}, Testing net (#0)\n"
            yield f"{head} solver.cpp:397]     Test net output #0: accuracy = 0.9912\n"
        yield (
            f"{head} solver.cpp:218] Iteration {iteration} (50.3271 iter/s, 0.02s/1 iters), loss = {loss}\n"
            f"{head} solver.cpp:237]     Train net output #0: loss = {loss} (* 1 = {loss} loss)\n"
            f"{head} sgd_solver.cpp:105] Iteration {iteration}, lr = 0.00992565\n"
        )


def write_log(path: Path, size: int) -> None:
    with path.open("w") as log:
        size -= log.write(OPENING)
        for text in iterations():
            size -= log.write(text)
            if size <= 0:
                break
        log.write("I0718 21:06:03.000000  9965 solver.cpp:315] Optimization Done.\n")


def measure(log: Path, expectation: Path) -> tuple[float, float]:
    """Seconds, and the peak resident size in MiB."""
    command = [sys.executable, "-m", "rocm_accept", "check", str(log), "--expect", str(expectation)]
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"the log did not pass: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[50, 500])
    met = True
    with tempfile.TemporaryDirectory() as folder:
        log, expectation = Path(folder, "train.log"), Path(folder, "long.yaml")
        expectation.write_text(EXPECTATION)
        for megabytes in parser.parse_args().megabytes:
            write_log(log, megabytes * 10**6)
            seconds, mebibytes = measure(log, expectation)
            print(f"{megabytes:5} MB  {seconds:6.1f} s  {megabytes / seconds:5.1f} MB/s  {mebibytes:4.0f} MiB")
            met &= megabytes / seconds >= MIN_MEGABYTES_A_SECOND and mebibytes < MAX_MEBIBYTES
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
