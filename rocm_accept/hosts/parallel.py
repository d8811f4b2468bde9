"""The same work on many hosts, where one host's trouble is its own."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rocm_accept.errors import NotReady
from rocm_accept.hosts.host import Host

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(items: Iterable[T], work: Callable[[T], R], limit: int, cancel: threading.Event) -> list[R]:
    """On an interrupt or an error, set `cancel` and wait for the workers to clean up."""
    with ThreadPoolExecutor(limit) as pool:
        try:
            return list(pool.map(work, items))
        except BaseException:
            cancel.set()
            pool.shutdown(cancel_futures=True)
            raise


def each(
    hosts: Sequence[Host], work: Callable[[Host], R], limit: int, cancel: threading.Event | None = None
) -> dict[str, R | NotReady]:
    def attempt(host: Host) -> R | NotReady:
        try:
            return work(host)
        except NotReady as error:
            return error

    results = side_by_side(hosts, attempt, limit, cancel or threading.Event())
    return {host.name: result for host, result in zip(hosts, results, strict=True)}
