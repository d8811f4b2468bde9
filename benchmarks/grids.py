"""How a grid scales with its workers, and how fast `analyze` reads.

    python -m benchmarks.grids workers [--trainings 4] [--iterations 450]
    python -m benchmarks.grids analyze [--runs 1000]

`workers` runs one grid of single-threaded trainings with one worker and with two, and exits 1 if the second takes
over 0.6 of the time. `analyze` reads copies of a real training, with its checkpoint and with as many lines as the
guide's 10,000 iterations print, and exits 1 past 10 s for 1,000.
The copies are hard links, so the disk is not measured.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(*words: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "rocm_accept", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def grid(out: Path, repetitions: int = 1, concurrency: int = 1, **parameters: int) -> float:
    shared = {"workload": "digits", "stack": "cpu", **parameters}
    file = out.with_suffix(".yaml")
    file.write_text(
        json.dumps({"shared": shared, "repetitions": repetitions, "concurrency": concurrency, "threads": 1})
    )
    return timed("grid", file, "--out", out)


def workers(scratch: Path, trainings: int, iterations: int) -> bool:
    # Otherwise the serial grid alone would pay for reading PyTorch from disk.
    grid(scratch / "warm-up", iterations=1, test_iterations=1)
    one, two = (grid(scratch / f"workers-{count}", trainings, count, iterations=iterations) for count in (1, 2))
    print(f"{trainings} trainings: {one:.1f} s with one worker, {two:.1f} s with two; {two / one:.2f} of the time")
    return two / one <= 0.6


def analyze(scratch: Path, runs: int) -> bool:
    grid(scratch / "one", iterations=100, batch_size=8, display=1, test_interval=5, test_iterations=1)
    (run,) = (scratch / "one" / "runs").iterdir()
    for number in range(runs):
        shutil.copytree(run, scratch / "tree" / f"{number:05}", copy_function=os.link)
    seconds = timed("analyze", scratch / "tree")
    rows = (scratch / "tree" / "analysis.csv").read_text(encoding="utf-8-sig").count("iteration limit,True")
    lines = next(run.glob("logs/*/output.log")).read_text().count("\n")
    print(f"{rows:,} of {runs:,} runs, with {lines} lines of log each: {seconds:.1f} s")
    return rows == runs and seconds <= runs / 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["workers", "analyze"])
    parser.add_argument("--trainings", type=int, default=4)
    parser.add_argument("--iterations", type=int, default=450)
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.part == "workers":
            return not workers(Path(scratch), options.trainings, options.iterations)
        return not analyze(Path(scratch), options.runs)


if __name__ == "__main__":
    sys.exit(main())
