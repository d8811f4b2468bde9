"""One file from the first address that serves it whole."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn, TransferSpeedColumn

from rocm_accept import console
from rocm_accept.data.catalogue import Download
from rocm_accept.errors import NotReady

SILENCE_LIMIT = 30


@dataclass
class Bar:
    """A rich progress bar with the methods that pooch calls."""

    progress: Progress
    task: TaskID
    total: int = 0

    def update(self, count: int) -> None:
        self.progress.update(self.task, advance=count, total=self.total or None)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.remove_task(self.task)


def fetch(download: Download, addresses: Sequence[str], folder: Path) -> Path:
    """The file gets its name only once its checksum is right, so one that is there already is used."""
    pooch.get_logger().setLevel(logging.WARNING)
    failures = []
    for address in addresses:
        url = f"{address.rstrip('/')}/{download.name}"
        shown = re.sub(r"//[^/]*@", "//", url)
        console.progress.print(f"Downloading {shown}", soft_wrap=True)
        try:
            return _retrieve(url, download, folder)
        except requests.RequestException as error:
            failures.append(f"\n  {shown}: {_reason(error)}")
        except ValueError:
            failures.append(f"\n  {shown}: it sent a file with another checksum")
    raise NotReady(
        f"Cannot download {download.name}:{''.join(failures)}\n"
        "Fetch it on another machine and name its folder with --data-dir, or name a mirror."
    )


def _retrieve(url: str, download: Download, folder: Path) -> Path:
    columns = TextColumn(download.name), BarColumn(), DownloadColumn(), TransferSpeedColumn()
    with Progress(*columns, console=console.progress, transient=True, disable=not console.progress.is_terminal) as bars:
        downloader = pooch.HTTPDownloader(
            progressbar=Bar(bars, bars.add_task("", total=None)),
            chunk_size=1 << 18,
            timeout=SILENCE_LIMIT,
            headers={"Accept-Encoding": "identity"},
        )
        return Path(pooch.retrieve(url, f"sha256:{download.sha256}", download.name, folder, downloader=downloader))


def _reason(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"HTTP {error.response.status_code} {error.response.reason}"
    reasons: dict[type[Exception], str] = {
        requests.Timeout: f"no answer in {SILENCE_LIMIT} s",
        requests.exceptions.SSLError: "its certificate is not trusted (REQUESTS_CA_BUNDLE names a site's own)",
        requests.exceptions.ProxyError: "the proxy failed",
        requests.ConnectionError: "no connection",
        ValueError: "not an http or https address",
    }
    return next((text for kind, text in reasons.items() if isinstance(error, kind)), "the transfer broke off")
