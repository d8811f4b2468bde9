"""What the toolkit itself costs: start-up beside ReFrame's, a `setup` with nothing to do, and `verify` less its jobs.

python -m benchmarks.overhead --reframe PATH_TO_REFRAME --log GUIDE_LENET_LOG
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

TOOL = str(Path(sys.executable).with_name("rocm-accept"))


def seconds(argv: Sequence[str], exit_code: int = 0) -> float:
    started = time.perf_counter()
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode != exit_code:
        raise SystemExit(f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reframe", required=True)
    parser.add_argument("--log", required=True)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--docker", action="store_true", help="also time a setup of caffe-cpu")
    options = parser.parse_args()
    commands = {
        "reframe -V": ([options.reframe, "-V"], 0),
        "--help": ([TOOL, "--help"], 0),
        "check": ([TOOL, "check", options.log, "--expect", "mnist"], 0),
        "setup verify, no GPU": ([TOOL, "setup", "verify"], 2),
        "setup --stack cpu": ([TOOL, "setup", "--stack", "cpu"], 0),
    }
    if options.docker:
        commands["setup --stack caffe-cpu"] = ([TOOL, "setup", "--stack", "caffe-cpu", "--suite", "smoke"], 0)
    # In turns, so that a change in the machine's load falls on all alike. The first round warms the caches.
    rounds = [{name: seconds(*command) for name, command in commands.items()} for _ in range(options.rounds + 1)][1:]
    for name in commands:
        print(f"{name:26} {statistics.median(each[name] for each in rounds):6.3f} s")
    with tempfile.TemporaryDirectory() as scratch:
        whole = seconds([TOOL, "setup", "--stack", "cpu", "verify", "--out", scratch])
        [host] = json.loads(Path(scratch, "run.json").read_text())["hosts"]
    jobs = sum(job["ending"]["finished"] - job["ending"]["started"] for job in host["jobs"])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"first run: {whole:.1f} s, of which {whole - jobs:.2f} s outside its jobs; largest process {peak:.2f} GiB")


if __name__ == "__main__":
    main()
