"""How far healthy solver steps differ on Caffe, against the limits in expected/caffe-steps.yaml.

The "device" is the CPU with other BLAS kernels, which sum in another order. Run from the checkout, with an engine
in DOCKER_HOST: python -m benchmarks.caffe_steps [SEEDS]
"""

import os
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.rigs.engine import Engine
from tests.rigs.scripts import caffe_with_other_device, run_in_image

STEPS = 5


def main(seeds: int) -> int:
    engine = Engine(os.environ["DOCKER_HOST"])
    largest: dict[str, float] = defaultdict(float)
    alarms = 0
    with tempfile.TemporaryDirectory() as scratch:
        device = caffe_with_other_device(Path(scratch, "tree"))
        for seed in range(1, seeds + 1):
            run = run_in_image(
                engine.client, engine.caffe_image(), scratch, "caffe/steps.sh", "cpu", seed, STEPS, **device
            )
            alarms += bool(run.objections("jsonl", "caffe-steps"))
            errors = defaultdict(list)
            for sample in run.read("jsonl").samples:
                if sample.metric == "steps/update-error":
                    errors[tuple(sample.metadata[key] for key in ("net", "layer", "blob"))].append(sample.value)
            largest["weights"] = max(largest["weights"], *run.values("jsonl", "steps/weight-error"))
            for (_, layer, blob), values in errors.items():
                largest["backward"] = max(largest["backward"], statistics.median(values))
                largest["worst-step"] = max(largest["worst-step"], *values)
                if (layer, blob) == ("ip2", "weights"):
                    largest["forward"] = max(largest["forward"], *values)
    for check, value in sorted(largest.items()):
        print(f"{check:<12}{value:.1e}")
    print(f"{alarms} of {seeds} seeds raised an alarm")
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10))
