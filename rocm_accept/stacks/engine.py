"""Reaching a Docker engine, with a message for each way in which that fails."""

import os
from collections.abc import Iterator

import docker
from docker import DockerClient
from docker.errors import DockerException
from paramiko import SSHException

from rocm_accept.errors import NotReady

DEFAULT_ADDRESS = "unix:///var/run/docker.sock"
# A busy engine can take minutes to unpack or remove an image of ROCm's size.
TIMEOUT = 600


def connect(url: str | None = None) -> DockerClient:
    """A client whose engine has answered. With no `url`, the engine that DOCKER_HOST names, or this machine's."""
    address = url or os.environ.get("DOCKER_HOST") or DEFAULT_ADDRESS
    environment = {"DOCKER_HOST": url} if url else {**os.environ, "DOCKER_HOST": address}
    try:
        # OpenSSH itself, since the SDK's own SSH client ignores ProxyJump.
        return docker.from_env(environment=environment, timeout=TIMEOUT, use_ssh_client=True)
    except (DockerException, SSHException, OSError) as error:
        raise NotReady(_explain(address, error)) from error


def _explain(address: str, error: BaseException) -> str:
    causes = list(_causes(error))
    if address.startswith("ssh://"):
        return (
            f"No Docker engine answers at {address}. Check that `docker info` works there for that user; "
            "`setup` installs Docker."
        )
    if any(isinstance(cause, PermissionError) for cause in causes):
        return (
            f"You have no permission to use Docker's socket at {address}. "
            "Run `sudo usermod -aG docker $USER` and log in again."
        )
    if any(isinstance(cause, FileNotFoundError) for cause in causes):
        return (
            f"There is no Docker engine at {address}. Start it with `sudo systemctl start docker`, install it with "
            "`setup`, or name another in DOCKER_HOST. `--stack cpu` needs no Docker."
        )
    if any(isinstance(cause, ConnectionRefusedError) for cause in causes):
        return f"The Docker engine at {address} is not running. Start it with `sudo systemctl start docker`."
    return f"Cannot use the Docker engine at {address}: {causes[-1]}. Check DOCKER_HOST and `docker info`."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
