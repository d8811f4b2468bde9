"""`rocm-accept check --mlperf` beside MLPerf's own checker: whole commands, on the same 50 MB logs.

python benchmarks/mlperf_check.py [--megabytes 50] [--repeat 3] [--only NAME]

Needs the extra `mlperf`. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from rocm_accept.validators.mlperf.rulesets import open_rules

RULESET = "2.0.0"
SETTINGS = {
    "submission_benchmark": "maskrcnn",
    "submission_org": "lab",
    "submission_division": "closed",
    "submission_status": "onprem",
    "submission_platform": "node",
    "cache_clear": True,
    "init_start": None,
    "global_batch_size": 48,
    "gradient_accumulation_steps": 1,
    "train_samples": 117266,
    "eval_samples": 5000,
    "opt_base_learning_rate": 0.06,
    "opt_learning_rate_warmup_steps": 625,
    "opt_learning_rate_warmup_factor": 0.000096,
    "opt_learning_rate_decay_factor": 0.1,
    "opt_learning_rate_decay_steps": [24000, 32000],
    "num_image_candidates": 6000,
    "min_image_size": 800,
    "max_image_size": 1333,
    "init_stop": None,
    "run_start": None,
}


def record(key: str, value: object = None, step: int = 0, **metadata: object) -> str:
    origin = {"file": "/workspace/object_detection/maskrcnn/engine/trainer.py", "lineno": 491}
    fields = {"namespace": "", "time_ms": 1_700_000_000_000 + step * 40, "event_type": "POINT_IN_TIME", "key": key}
    return f":::MLLOG {json.dumps(fields | {'value': value, 'metadata': origin | metadata})}\n"


def epoch(step: int) -> Iterator[str]:
    for key in ("epoch_start", "epoch_stop", "eval_start", "eval_stop"):
        yield record(key, None, step, epoch_num=step)
    yield record("eval_accuracy", {"BBOX": 0.3781, "SEGM": 0.3412}, step, epoch_num=step)


def training(step: int) -> Iterator[str]:
    """As in real submissions, most records are statistics that no rule reads."""
    yield record("tracked_stats", {"loss": 1 + 1 / step}, step, step_num=step)
    yield record("throughput", 5000 + 1 / step, step)
    if step % 100 == 0:
        yield from epoch(step)


def chatter(step: int) -> Iterator[str]:
    for line in training(step):
        yield line
        for rank in range(99):
            yield f"{rank:3}: 2024-05-01 10:00:00,000 trainer INFO: iter: {step} loss: {1 + 1 / step:.4f} lr: 0.06\n"


@dataclass(frozen=True)
class Case:
    title: str
    body: Callable[[int], Iterator[str]]
    least_speedup: float = 0
    most_memory: float = float("inf")


CASES = {
    "dense": Case("only MLLOG lines", training, least_speedup=8, most_memory=1 / 3),
    "sparse": Case("1% MLLOG lines", chatter, least_speedup=1),
    "ruled": Case("only MLLOG lines, each with a rule", epoch),
}


def write_log(path: Path, case: Case, size: float) -> None:
    rules = open_rules(RULESET).load(f"training_{RULESET}/closed_maskrcnn.yaml")
    assert rules
    with path.open("w") as log:
        log.writelines(record(key, value) for key, value in SETTINGS.items())
        tensors = re.findall(r'"(\w+)"', rules.end_checks[0].source)
        log.writelines(record("weights_initialization", tensor=name) for name in tensors)
        log.writelines(epoch(0))
        for step in count(1):
            size -= log.write("".join(case.body(step)))
            if size <= 0:
                log.write(record("run_stop", None, step, status="success"))
                return


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds and peak MiB of a command that must pass the log."""
    with (folder / "output").open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} did not pass the log:\n{(folder / 'output').read_text()[-2000:]}")
    return seconds, usage.ru_maxrss / 1024


def compare(case: Case, folder: Path, megabytes: float, repeat: int) -> bool:
    write_log(folder / "run.txt", case, megabytes * 1e6)
    commands = {
        "rocm-accept": [str(Path(sys.executable).with_name("rocm-accept")), "check", "run.txt", "--mlperf", RULESET],
        "mlperf-logging": [sys.executable, "-m", "mlperf_logging.compliance_checker", "run.txt", "--ruleset", RULESET],
    }
    # In turns, so that a busy moment does not fall on one of them alone.
    rounds = [[measure(command, folder) for command in commands.values()] for _ in range(repeat)]
    medians = [(statistics.median(r[n][0] for r in rounds), max(r[n][1] for r in rounds)) for n in range(2)]
    print(f"{megabytes:g} MB, {case.title}")
    for name, (seconds, memory) in zip(commands, medians, strict=True):
        print(f"  {name:15} {seconds:6.2f} s {megabytes / seconds:7.1f} MB/s {memory:5.0f} MiB")
    (our_seconds, our_memory), (their_seconds, their_memory) = medians
    speedup, share = their_seconds / our_seconds, our_memory / their_memory
    met = speedup >= case.least_speedup and share < case.most_memory
    print(f"  {speedup:.1f} times the speed in {share:.2f} of the memory{'' if met else ': TARGET MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", choices=CASES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases = [CASES[options.only]] if options.only else CASES.values()
        met = [compare(case, Path(folder), options.megabytes, options.repeat) for case in cases]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
