"""The same work on many hosts, where one host's trouble is its own."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from rocm_accept.errors import NotReady
from rocm_accept.hosts.host import Host

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(
    items: Iterable[T], work: Callable[[T], R], limit: int, cancel: threading.Event | None = None
) -> list[R]:
    """On an interrupt or an error, set `cancel` and wait for the workers to clean up."""
    with ThreadPoolExecutor(max(limit, 1)) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            if cancel:
                cancel.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]


def each(
    hosts: Sequence[Host], work: Callable[[Host], R], limit: int, cancel: threading.Event | None = None
) -> dict[str, R | NotReady]:
    def attempt(host: Host) -> R | NotReady:
        try:
            return work(host)
        except NotReady as error:
            return error

    results = side_by_side(hosts, attempt, limit, cancel)
    return {host.name: result for host, result in zip(hosts, results, strict=True)}
