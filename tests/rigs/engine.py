"""A private Docker engine that leaves the machine's network alone, and base images made without a registry.

`python -m tests.rigs.engine start|stop FOLDER` keeps one engine for many test runs: put the address that `start`
prints in TEST_DOCKER_HOST. Other tests share the engine, so look only at containers and images of your own.
"""

import hashlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.rigs.needs import need, need_program

CACHE = user_cache_path("rocm-accept-tests")
NO_NETWORK_CHANGES = ["--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false", "--bridge=none"]
SUITE_WITH_PYTHON = {(3, 11): "bookworm", (3, 13): "trixie"}
TORCH_DISTRIBUTIONS = ["torch", "numpy", "pillow", "typing_extensions", "sympy", "mpmath", "networkx", "jinja2"]
TORCH_DISTRIBUTIONS += ["markupsafe", "filelock", "fsspec"]
NOT_NEEDED_TO_RUN = ("..", "torch/include/", "torch/test/", "torch/bin/test_")


def locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.lock")


def root_file_system(suite):
    tarball = CACHE / f"{suite}.tar"
    with locked(tarball.name):
        if not tarball.exists():
            need_program("debootstrap")
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                root, partial = Path(scratch, "root"), Path(scratch, "root.tar")
                subprocess.run(["debootstrap", "--variant=minbase", suite, root], check=True, capture_output=True)
                # As in Docker's own Debian images; without it, installing is mostly waiting for the disk.
                (root / "etc/dpkg/dpkg.cfg.d/speed").write_text("force-unsafe-io\n")
                (root / "etc/apt/apt.conf.d/speed").write_text('Acquire::Languages "none";\n')
                subprocess.run(["tar", "-C", root, "--exclude=*.deb", "-cf", partial, "."], check=True)
                partial.rename(tarball)
    return tarball


@dataclass(frozen=True)
class Engine:
    """Each method that names an image makes it on first use."""

    url: str

    @cached_property
    def client(self):
        import docker

        return docker.DockerClient(base_url=self.url, timeout=600)

    def containers_of(self, run_folder, **options):
        """By the run's id, since tests that run side by side may have jobs of the same id."""
        run = json.loads((run_folder / "plan.json").read_text())["id"]
        return self.client.containers.list(filters={"label": f"rocm-accept.run={run}"}, ignore_removed=True, **options)

    def base_image(self, suite):
        return self._once(
            f"debian:{suite}", lambda: self.client.api.import_image(str(root_file_system(suite)), "debian", suite)
        )

    def derived_image(self, name, dockerfile, files=None):
        """An image from a Dockerfile's text. `files` maps names in the build context to paths."""
        tag = f"rocm-accept-tests/{name}:{hashlib.sha256(dockerfile.encode()).hexdigest()[:12]}"

        def build():
            with tempfile.TemporaryFile() as context:
                with tarfile.open(fileobj=context, mode="w", dereference=True) as archive:
                    header = tarfile.TarInfo("Dockerfile")
                    header.size = len(dockerfile.encode())
                    archive.addfile(header, io.BytesIO(dockerfile.encode()))
                    for member, path in (files or {}).items():
                        archive.add(path, member)
                context.seek(0)
                self.client.images.build(
                    fileobj=context, custom_context=True, tag=tag, network_mode="host", rm=True, forcerm=True
                )

        return self._once(tag, build)

    def image_with(self, name, base, packages):
        """`base` plus Debian packages."""
        install = f"apt-get update && apt-get install -y --no-install-recommends {packages} && apt-get clean"
        return self.derived_image(name, f"FROM {base}\nRUN export DEBIAN_FRONTEND=noninteractive && {install}\n")

    def caffe_image(self):
        """The product's own caffe-cpu image."""
        from rocm_accept.stacks.images import ensure_image

        self.base_image("bullseye")
        with locked(f"{self.url} caffe-cpu"):
            log = CACHE / "caffe-cpu-build.log"
            return ensure_image(self.client, "caffe-cpu.Dockerfile", {}, log, network="host").reference

    def pycaffe_image(self):
        """The same with `import caffe`, for comparisons with another implementation."""
        return self.image_with("pycaffe", self.caffe_image(), "python3-caffe")

    def hip_image(self):
        return self.image_with("hip", self.base_image("trixie"), "hipcc g++ rocminfo")

    def torch_base_image(self):
        """Stands in for rocm/pytorch: Debian's Python with the CPU PyTorch that runs these tests."""
        suite = SUITE_WITH_PYTHON.get(sys.version_info[:2])
        need(suite, "a Python version that Debian ships")
        base = self.image_with("python", self.base_image(suite), "python3 python-is-python3")
        files = {
            f"packages/{file}": file.locate()
            for name in TORCH_DISTRIBUTIONS
            for file in metadata.files(name)
            if not str(file).startswith(NOT_NEEDED_TO_RUN) and file.locate().exists()
        }
        target = f"/usr/local/lib/python3.{sys.version_info.minor}/dist-packages"
        dockerfile = f"# torch {metadata.version('torch')}\nFROM {base}\nCOPY packages {target}\n"
        return self.derived_image("torch", dockerfile, files)

    def _once(self, reference, make):
        with locked(f"{self.url} {reference}"):
            if not self.client.api.images(reference, quiet=True):
                make()
        return reference


def start(folder):
    folder.mkdir(parents=True, exist_ok=True)
    url = f"unix://{folder}/docker.sock"
    places = ["--data-root", folder / "data", "--exec-root", folder / "exec", "--pidfile", folder / "pid"]
    with (folder / "dockerd.log").open("ab") as log:
        daemon = subprocess.Popen(
            ["dockerd", "--host", url, *places, *NO_NETWORK_CHANGES],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    deadline = time.monotonic() + 120
    while not answers(url):
        if daemon.poll() is not None or time.monotonic() > deadline:
            daemon.kill()
            raise RuntimeError(f"dockerd did not start:\n{(folder / 'dockerd.log').read_text()}")
        time.sleep(0.2)
    return url


def answers(url):
    import docker

    try:
        docker.DockerClient(base_url=url, timeout=10).close()
    except docker.errors.DockerException:
        return False
    return True


def stop(folder):
    pidfile = folder / "pid"
    os.kill(int(pidfile.read_text()), signal.SIGTERM)
    deadline = time.monotonic() + 60
    while pidfile.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    # The engine leaves its default network namespace mounted.
    subprocess.run(["umount", folder / "exec/netns/default"], check=False, capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def engine_address():
    if url := os.environ.get("TEST_DOCKER_HOST"):
        yield url
        return
    need(os.geteuid() == 0, "root, to start a Docker engine")
    need_program("dockerd")
    # The workers of one run share an engine; the last to leave stops it. A socket's path must be short.
    run = os.environ.get("PYTEST_XDIST_TESTRUNUID", str(os.getpid()))[:12]
    folder = Path(f"/tmp/rocm-accept-engine-{run}")
    user = folder / f"user-{os.getpid()}"
    with locked(str(folder)):
        if not any(folder.glob("user-*")):
            start(folder)
        user.touch()
    yield f"unix://{folder}/docker.sock"
    with locked(str(folder)):
        user.unlink()
        if not any(folder.glob("user-*")):
            stop(folder)


@pytest.fixture(scope="session")
def engine(engine_address):
    """DOCKER_HOST names the engine from the first use to the end of the session."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", engine_address)
        yield Engine(engine_address)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["start", folder]:
            print(start(Path(folder).resolve()))
        case ["stop", folder]:
            stop(Path(folder).resolve())
        case _:
            sys.exit(__doc__)
