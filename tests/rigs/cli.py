"""The real command line: in this process, so that a test can swap a part, or in a new one."""

import subprocess
import sys
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Called:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def workdir(tmp_path, monkeypatch, cache_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    return tmp_path


@pytest.fixture
def cli(workdir, monkeypatch, capfd):
    from rocm_accept.tasks.program import main

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["rocm-accept", *map(str, words)])
        capfd.readouterr()
        try:
            main()
            code = 0
        except SystemExit as exit:
            code = exit.code
        return Called(code, *capfd.readouterr())

    return call


@pytest.fixture
def spawn(workdir):
    started = []

    def start(*words):
        argv = [sys.executable, "-m", "rocm_accept", *map(str, words)]
        started.append(subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
