"""Installed from a wheel and from a git address, outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.rigs.needs import CHECKOUT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("packaging")]
LINKED = ("validators", "docker", "ansible", "expected")


def call(*argv, cwd=None):
    done = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if name and (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    call("git", "init", "--quiet", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call(
        "git",
        "-c",
        "user.name=Tests",
        "-c",
        "user.email=tests@localhost",
        "commit",
        "--quiet",
        "-m",
        "Test",
        cwd=folder,
    )
    return folder


def installed(source, folder):
    """A new environment. It borrows our dependencies, which are slow to unpack, but not the checkout's own link."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    call(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", source)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    home = call(folder / "bin/python", "-c", "import rocm_accept; print(rocm_accept.__file__)", cwd="/")
    assert home.startswith(str(packages))
    return packages / "rocm_accept"


def shipped(repository):
    tracked = call("git", "ls-files", "rocm_accept", *LINKED, cwd=repository).splitlines()
    return {name.removeprefix("rocm_accept/") for name in tracked} - set(LINKED)


def test_a_wheel_has_one_import_name_every_file_and_rehearses(repository, workdir):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", workdir, repository)
    [wheel] = workdir.glob("*.whl")
    names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    assert set(names) == {f"rocm_accept/{name}" for name in shipped(repository)}
    installed(wheel, workdir / "env")
    call(workdir / "env/bin/rocm-accept", "setup", "--stack", "cpu", "verify", "--out", "run")
    [host] = json.loads((workdir / "run/run.json").read_text())["hosts"]
    assert host["verdict"] == "REHEARSED"
    assert [job["job"]["workload"] for job in host["jobs"]] == ["known-answer", "digits"]


def test_a_git_address_installs_the_same(repository, workdir):
    package = installed(f"git+file://{repository}", workdir / "env")
    assert not [name for name in shipped(repository) if not (package / name).is_file()]
    assert "REHEARSED" in call(workdir / "env/bin/rocm-accept", "setup", "--stack", "cpu", "verify")
