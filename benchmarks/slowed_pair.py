"""Whether `compare` tells a real run from one that a library change has slowed, and not from its like.

    python benchmarks/slowed_pair.py [--repeat 5] [--keep DIR]

Three `cpu` runs of `digits`. In the third, PyTorch's oneDNN and MKL are kept from the processor's wider instructions.
Exits 1 unless the first comparison finds no regression and the second finds one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = [sys.executable, "-m", "rocm_accept"]
RUNS = {"old": {}, "alike": {}, "slowed": {"ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}}


def conclusion(old: Path, new: Path) -> str:
    compared = subprocess.run([*COMMAND, "compare", old, new, "--format", "json"], capture_output=True, check=False)
    document = json.loads(compared.stdout)
    speed = next(change for change in document["hosts"][0]["changes"] if change["label"] == "train/speed")
    print(
        f"{new.name}: {document['conclusion']}; {speed['old']:,.0f} to {speed['new']:,.0f} images/s, "
        f"ratio {speed['ratio']:.3f} ({speed['interval'][0]:.3f} to {speed['interval'][1]:.3f})"
    )
    return str(document["conclusion"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeat", default="5")
    parser.add_argument("--keep", type=Path, help="keep the runs here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for name, variables in RUNS.items():
            verify = [
                "verify",
                "--stack",
                "cpu",
                "--only",
                "digits",
                "--repeat",
                options.repeat,
                "--out",
                folder / name,
            ]
            subprocess.run([*COMMAND, *verify], env=os.environ | variables, capture_output=True, check=True)
        alike, slowed = (conclusion(folder / "old", folder / name) for name in ("alike", "slowed"))
    return 0 if (alike, slowed) == ("NO REGRESSION", "REGRESSED") else 1


if __name__ == "__main__":
    sys.exit(main())
