"""Each module in `tests/rigs` supplies fixtures for one real part."""

import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.rigs")
pytest_plugins = [f"tests.rigs.{path.stem}" for path in sorted(Path(__file__).with_name("rigs").glob("[a-z]*.py"))]

# One thread for each job, since the tests already run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell's background job ignores Ctrl+C, and so would every program that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

SERVICE_FIXTURES = {"engine", "browser", "slurm"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVICE_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    # Long tests first, so that the workers finish together.
    items.sort(key=lambda item: (not item.get_closest_marker("longest"), not item.get_closest_marker("slow")))


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, request):
    if "engine" not in request.fixturenames:
        monkeypatch.delenv("DOCKER_HOST", raising=False)
    for name in list(os.environ):
        if name.startswith("ROCM_ACCEPT_"):
            monkeypatch.delenv(name)
