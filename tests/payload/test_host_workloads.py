"""collectives and soak from their workload files to a verdict."""

import json

import pytest


@pytest.mark.slow
def test_both_are_rehearsed_on_the_cpu(cli, workdir):
    selection = ["--stack", "cpu", "--only", "collectives,soak", "--param", "collectives.ranks=3", "--duration", "2s"]
    called = cli("verify", *selection, "--out", "run")
    assert called.code == 0, called.out + called.err
    assert json.loads((workdir / "run/run.json").read_text())["verdict"] == "REHEARSED"
    logs = "".join(path.read_text() for path in workdir.glob("run/logs/*/output.log"))
    assert '"case": "copy/2-to-1"' in logs
    assert '{"fact": "duration", "value": 2.0}' in logs
