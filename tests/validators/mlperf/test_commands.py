"""The installed commands, on MLPerf logs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.validators.mlperf.logs import cosmoflow, official


def rocm_accept(*arguments):
    command = [Path(sys.executable).with_name("rocm-accept"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_golden_samples_need_no_options(shared):
    golden = json.loads((shared / "samples/perfkit/golden.json").read_text())
    for name, expected in golden.items():
        printed = rocm_accept("samples", shared / "samples/perfkit" / name, "--format", "jsonl").stdout.splitlines()
        found = [{field: json.loads(line)[field] for field in expected[0]} for line in printed]
        assert (found[:1] if "v1.0" in name else found) == expected


def test_a_folder_gets_a_verdict_for_each_log(tmp_path):
    official("hpc_3.0.0")
    (tmp_path / "result_0.txt").write_text("".join(cosmoflow()), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "result_1.txt").write_text("".join(cosmoflow(error=0.2)))
    result = rocm_accept("check", tmp_path, "--mlperf", "hpc_3.0.0", "--format", "json")
    assert result.returncode == 1
    assert [log["verdict"] for log in json.loads(result.stdout)["logs"]] == ["PASS", "FAIL"]


@pytest.mark.parametrize(("whole", "damaged"), [("}}\n", "}}\x1b[0m\n"), ('"lab"', '"l\0ab"')])
def test_damage_that_fails_the_official_checker_is_pointed_out(tmp_path, whole, damaged):
    official("hpc_3.0.0")
    (tmp_path / "log").write_text("".join(cosmoflow()).replace(whole, damaged, 1))
    result = rocm_accept("check", tmp_path / "log", "--mlperf", "hpc_3.0.0")
    assert result.returncode == 0
    assert "mlperf.stray-characters" in result.stdout
