"""What some tests need from the machine. Its absence is a skip, and in CI a failure."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED = CHECKOUT.parent / "shared"


def need(present, what):
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def need_program(name):
    path = shutil.which(name)
    need(path, f"the program {name}")
    return path


@pytest.fixture(scope="session")
def shared():
    need(SHARED.is_dir(), "the folder ../shared, with real logs and data")
    return SHARED
