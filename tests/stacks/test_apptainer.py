import subprocess

import pytest

from tests.rigs.engine import root_file_system
from tests.rigs.needs import need_program
from tests.rigs.site import scoring


@pytest.mark.slow
def test_a_workload_runs_unchanged_in_a_real_image(site, monkeypatch):
    # As an ordinary user would have it.
    monkeypatch.setenv("APPTAINER_NO_PRIVS", "1")
    apptainer, root = need_program("apptainer"), site.root / "root"
    root.mkdir()
    subprocess.run(
        ["tar", "-xf", root_file_system("bullseye"), "-C", root, "--exclude=./var/*/*", "--exclude=./usr/share/*"],
        check=True,
    )
    subprocess.run([apptainer, "--quiet", "build", "--mksquashfs-args=-noD -noF", "debian.sif", root], check=True)
    (site.root / "value").write_text("0.95")
    script = scoring("$(cat inputs/own/value)", midway="cat /etc/debian_version > outputs/version")
    site.add("one", script, files={"own": "file"}, parameters={"file": "value"})
    run = site.verify("--apptainer", "--image", site.root / "debian.sif")
    assert (run.verdict, run.host["stack"]["launcher"]) == ("REHEARSED", "apptainer"), run.out
    assert len(run.host["stack"]["image_id"]) == len("sif:") + 36
    assert next(run.folder.glob("logs/*/outputs/version")).read_text().startswith("11.")
    (site.root / "broken.sif").write_text("not an image")
    assert site.verify("--apptainer", "--image", site.root / "broken.sif").blocking == {"evidence.host": "inconclusive"}
