"""Stands in for AMD's servers: signed apt repositories of tiny packages, with AMD's names and paths, on loopback."""

import hashlib
import shutil
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from platform import release as kernel_release

import pytest

from tests.rigs.needs import need_program

# While the first file exists, MIOpen's installation waits. The second makes the driver's build fail as DKMS does.
HOLD, BREAK_BUILD = "/tmp/hold", "/tmp/break-build"
DRIVERS = {"30.20.1": "6.16.6.30200100", "30.30.4": "6.16.13.30300400", "6.4.4": "6.12.12.60404"}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    depends: str = ""
    files: dict = field(default_factory=dict)


DOCKER = Package(
    "docker.io",
    "1",
    files={
        "DEBIAN/postinst": "#!/bin/sh\ngroupadd --force --system docker\n",
        "/usr/bin/docker": "#!/bin/sh\ntest -r /run/docker.started\n",
        "/etc/init.d/docker": """#!/bin/sh
### BEGIN INIT INFO
# Provides: docker
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in
    start) install -m 640 -g docker /dev/null /run/docker.started ;;
    status) test -e /run/docker.started || exit 3 ;;
esac
""",
    },
)


def driver_packages(version):
    build = f"[ ! -e {BREAK_BUILD} ] || {{ echo 'Error! Bad return status for module build on kernel: x'; exit 10; }}"
    module = f"{'.'.join(version.split('.')[:3])} {hashlib.sha256(version.encode()).hexdigest()[:24]}"
    scripts = {
        "DEBIAN/postinst": f"#!/bin/sh\n{build}\necho {module} > /var/lib/stored-module\n",
        "DEBIAN/prerm": "#!/bin/sh\nrm -f /var/lib/stored-module\n",
    }
    firmware = Package("amdgpu-dkms-firmware", f"1:{version}-1.24.04")
    return [firmware, Package("amdgpu-dkms", firmware.version, f"{firmware.name} (= {firmware.version})", scripts)]


def rocm_packages(release):
    home, version = f"/opt/rocm-{release}", f"{release}.{release.replace('.', '0')}-1~24.04"
    core = {
        f"{home}/.info/version": f"{release}-1\n",
        "DEBIAN/postinst": f"#!/bin/sh\nupdate-alternatives --install /opt/rocm rocm {home} 1\n",
        "DEBIAN/prerm": f"#!/bin/sh\nupdate-alternatives --remove rocm {home}\n",
    }
    miopen = {
        f"{home}/lib/libMIOpen.so.1": "",
        "DEBIAN/postinst": f"#!/bin/sh\nwhile [ -e {HOLD} ]; do echo $$ $PPID > {HOLD}; sleep 0.2; done\n",
    }
    return [
        Package("rocm-core", version, files=core),
        Package("rocminfo", "1.0.0", "rocm-core", {f"{home}/bin/rocminfo": f"#!/bin/sh\necho {release}\n"}),
        Package("miopen-hip", version, "rocm-core", miopen),
        Package("rocm", version, "rocm-core, rocminfo (= 1.0.0), mesa-amdgpu-va-drivers"),
    ]


def sdk_packages(release):
    series = release.rpartition(".")[0]
    home = f"/opt/rocm/core-{series}"
    files = {
        f"{home}/.info/version": f"{release}\n",
        f"{home}/lib/libMIOpen.so.1": "",
        f"{home}/bin/rocminfo": f"#!/bin/sh\necho {release}\n",
    }
    base = Package(f"amdrocm-base{series}", f"{release}-3", files=files)
    return [base, Package(f"amdrocm-core-sdk{series}-gfx942", base.version, f"{base.name} (= {base.version})")]


class AmdRepository:
    def __init__(self, folder, keys, url):
        self.folder, self._keys, self.url = folder, keys, url
        self.fingerprint, self.other_fingerprint = self._new_key("signer"), self._new_key("stranger")
        self.mirrors = {"https://repo.radeon.com": f"{url}/radeon", "https://stable.repo.amd.com": f"{url}/stable"}
        self.rows = {"keys": {name: {"fingerprint": self.fingerprint} for name in ("radeon", "stable")}}
        self._write("radeon/rocm/rocm.gpg.key", self._gpg("--armor", "--export", self.fingerprint))
        self._write("stable/rocm/gpg/packages.gpg", self._gpg("--export", self.fingerprint))
        self._write("stranger.key", self._gpg("--armor", "--export", self.other_fingerprint))
        self._write("both.key", self._gpg("--armor", "--export"))
        video = Package("mesa-amdgpu-va-drivers", "1")
        for release, version in DRIVERS.items():
            self._publish(f"radeon/amdgpu/{release}/ubuntu", [*driver_packages(version), video])
        for release in ("6.4.4", "7.1.1", "7.2.4"):
            self._publish(f"radeon/rocm/apt/{release}", rocm_packages(release))
        for release in ("7.1.1", "7.2.4"):
            self._publish(f"radeon/graphics/{release}/ubuntu", [video])
        self._publish("stable/rocm/core/packages/debian13", sdk_packages("10.1.0") + sdk_packages("10.1.1"), "stable")
        # The distribution's side: headers for a kernel that is not its own, and a rocminfo that outnumbers AMD's.
        own = [Package(f"linux-headers-{kernel_release()}", "1"), Package("rocminfo", "6.1.2"), DOCKER]
        self._publish("distribution", own, origin="Debian")

    def _gpg(self, *arguments, text=None):
        command = [need_program("gpg"), "--batch", "--homedir", self._keys, "--passphrase", "", *arguments]
        return subprocess.run(command, input=text, check=True, capture_output=True).stdout

    def _new_key(self, name):
        self._gpg("--quick-generate-key", name, "ed25519", "sign", "never")
        return self._gpg("--with-colons", "--list-keys", name).decode().split("fpr:::::::::")[1][:40]

    def _write(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)

    def _publish(self, path, packages, suite="noble", origin="repo.radeon.com"):
        index = "\n".join(self._build(self.folder / path, package) for package in packages).encode()
        self._write(f"{path}/dists/{suite}/main/binary-amd64/Packages", index)
        release = f"Origin: {origin}\nSuite: {suite}\nCodename: {suite}\nDate: {formatdate(usegmt=True)}\n"
        release += "Architectures: amd64\nComponents: main\nSHA256:\n"
        release += f" {hashlib.sha256(index).hexdigest()} {len(index)} main/binary-amd64/Packages\n"
        signed = self._gpg("--local-user", self.fingerprint, "--clearsign", text=release.encode())
        self._write(f"{path}/dists/{suite}/InRelease", signed)

    def _build(self, repository, package):
        control = f"Package: {package.name}\nVersion: {package.version}\nArchitecture: amd64\nMaintainer: tests\n"
        control += f"Depends: {package.depends}\n" * bool(package.depends) + "Description: stand-in\n"
        deb = repository / "pool" / f"{package.name}_{package.version.rpartition(':')[2]}.deb"
        deb.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            for path, text in {"DEBIAN/control": control, **package.files}.items():
                file = Path(scratch, "root", path.lstrip("/"))
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
                file.chmod(0o755)
            # Uncompressed, so that a package of one version has one size in every release: the case that fools apt.
            build = [need_program("dpkg-deb"), "-Znone", "--root-owner-group", "--build", Path(scratch, "root"), deb]
            subprocess.run(build, check=True, capture_output=True)
        content = deb.read_bytes()
        return (
            f"{control}Filename: pool/{deb.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        )


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def amd_repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("amd")
    # The path of gpg-agent's socket must be short.
    keys = tempfile.mkdtemp(prefix="gpg-")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        try:
            repository = AmdRepository(folder, keys, f"http://127.0.0.1:{server.server_port}")
        finally:
            subprocess.run([need_program("gpgconf"), "--homedir", keys, "--kill", "all"], check=False)
            shutil.rmtree(keys, ignore_errors=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield repository
        server.shutdown()
