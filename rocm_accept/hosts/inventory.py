"""From `--hosts` to hosts."""

from collections.abc import Iterator
from contextlib import contextmanager

from rocm_accept.errors import InputError
from rocm_accept.hosts.host import Host
from rocm_accept.hosts.local import LocalHost


@contextmanager
def open_hosts(names: str) -> Iterator[list[Host]]:
    if names:
        raise InputError("--hosts: only this machine can be tested")
    yield [LocalHost()]
