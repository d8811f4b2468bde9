"""Things held on a host for as long as a process there lives, so that a dead controller leaves none behind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from rocm_accept.errors import HostLost, NotReady
from rocm_accept.hosts.host import Host

_FOLDER = """
folder=$(mktemp -d "${TMPDIR:-/tmp}/rocm-accept-job.XXXXXXXX") || exit
trap 'rm -rf "$folder"' EXIT
echo "held $folder"
read -r _
"""

# A folder can be locked by every user who may read it, whoever made it.
_LOCK = """
umask 022
mkdir -p "/tmp/rocm-accept-lock.$1" && exec 9<"/tmp/rocm-accept-lock.$1" || exit
flock --wait "$2" 9 || { echo "held by another"; exit; }
echo "held by us"
read -r _
"""


@contextmanager
def _hold(host: Host, script: str, arguments: Sequence[str] = ()) -> Iterator[str]:
    process = host.start(["sh", "-c", script, "hold", *arguments])
    chunks = process.chunks()
    try:
        said = b""
        for chunk in chunks:
            said += chunk
            if b"held " in said and said.endswith(b"\n"):
                break
        else:
            process.wait()
            raise NotReady(f"{host.name}: {said.decode(errors='replace').strip() or 'a shell could not be started'}")
        yield said.decode().partition("held ")[2].rstrip("\n")
    finally:
        process.stop()
        # A host that is gone has let go by itself.
        with suppress(HostLost):
            process.wait()


@contextmanager
def scratch_folder(host: Host) -> Iterator[PurePosixPath]:
    with _hold(host, _FOLDER) as folder:
        yield PurePosixPath(folder)


@contextmanager
def try_lock(host: Host, name: str, wait: float) -> Iterator[bool]:
    """Whether the lock, which all users of the host share, could be taken within `wait` seconds."""
    with _hold(host, _LOCK, [name, str(wait)]) as holder:
        yield holder == "by us"
