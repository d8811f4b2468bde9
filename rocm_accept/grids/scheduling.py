"""Carries out what is missing of a grid, some runs at a time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from rocm_accept.errors import InputError
from rocm_accept.grids.orders import Order, first_orders, orders_for, settings_of
from rocm_accept.grids.records import GridFolder, GridPlan
from rocm_accept.grids.tree import rows_of_order
from rocm_accept.grids.workers import Workers, sole_grid
from rocm_accept.runs.board import PLAIN_EVERY, note
from rocm_accept.runs.resuming import has_finished
from rocm_accept.runs.storage import read_record
from rocm_accept.runs.stored import open_run
from rocm_accept.settings import Settings
from rocm_accept.stacks.definitions import wants_gpu
from rocm_accept.text import duration, one_line


@dataclass(frozen=True)
class _Summary:
    """Of run.json, which names no host until the run has been judged."""

    hosts: Sequence[Any]


@dataclass(frozen=True)
class Ready:
    order: Order
    settings: Settings
    # Slurm has a queue of its own.
    takes_gpus: bool

    def contends_with(self, other: "Ready") -> bool:
        """It would only wait for the GPU's lock, and hold a place that another run could use."""
        mine, theirs = set(self.settings.gpus), set(other.settings.gpus)
        together = self.takes_gpus and other.takes_gpus and self.settings.hosts == other.settings.hosts
        # An index and an address may name one GPU.
        comparable = len({gpu.isdigit() for gpu in mine | theirs}) == 1
        return together and not (mine and theirs and comparable and mine.isdisjoint(theirs))


def is_finished(folder: GridFolder, order: Order) -> bool:
    try:
        run = open_run(folder.run(order.name))
        judged = bool(read_record(run.folder.summary, _Summary).hosts)
        return judged and all(has_finished(run, host) for host in run.plan.hosts)
    except (InputError, OSError):
        return False


class Schedule:
    def __init__(self, plan: GridPlan, folder: GridFolder, common: Settings) -> None:
        self.plan, self.folder, self.common = plan, folder, common
        self.waiting: list[Ready] = []
        self.running: dict[str, Ready] = {}
        self.done = 0
        self._said = time.monotonic()
        # Its own console and no refreshing thread, so that a forked worker inherits neither.
        screen = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._bar = Progress(
            *(BarColumn(bar_width=20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)),
            console=screen,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not screen.is_terminal,
        )
        self._task = self._bar.add_task("")

    def carry_out(self) -> None:
        with sole_grid(self.folder), self._bar:
            self._enqueue(first_orders(self.plan))
            if self.done:
                self._say(f"{self.done:,} finished earlier, {self._left():,} to run.")
            workers = Workers(self.folder)
            try:
                while self.waiting or self.running:
                    self._start_some(workers)
                    self._show()
                    for name in workers.ended(0.5):
                        self._conclude(self.running.pop(name).order)
            finally:
                workers.stop()

    def _enqueue(self, orders: Sequence[Order]) -> None:
        for order in orders:
            if is_finished(self.folder, order):
                self.done += 1
                self._enqueue(self._tests_of(order))
                continue
            self.folder.problem(order.name).unlink(missing_ok=True)
            try:
                settings = settings_of(order, self.plan, self.folder, self.common)
                self.waiting.append(Ready(order, settings, wants_gpu(settings) and not settings.slurm))
            except InputError as error:
                self.folder.problem(order.name).write_text(str(error), encoding="utf-8")
                self._conclude(order)

    def _tests_of(self, order: Order) -> list[Order]:
        if order.model or not self.plan.tests:
            return []
        return orders_for(self.plan, [row.model for row in rows_of_order(self.folder, order) if row.model])

    def _start_some(self, workers: Workers) -> None:
        for ready in list(self.waiting):
            if len(self.running) >= self.plan.concurrency:
                return
            if not any(ready.contends_with(other) for other in self.running.values()):
                self.waiting.remove(ready)
                self.running[ready.order.name] = ready
                workers.start(ready.order.name, ready.settings)

    def _conclude(self, order: Order) -> None:
        self.done += 1
        self._enqueue(self._tests_of(order))
        rows = rows_of_order(self.folder, order)
        row = next((row for row in rows if not row.passed), rows[0])
        seconds = sum(each.seconds or 0 for each in rows)
        outcome = f"passed in {duration(seconds)}" if row.passed else f"did not pass: {row.problem}"
        self._say(f"[{self.done}/{self.done + self._left()}] {order.title}: {row.ending}, {outcome}")

    def _left(self) -> int:
        """Counting one model from each training that is still to end."""
        orders = [ready.order for ready in (*self.waiting, *self.running.values())]
        return len(orders) + len(self.plan.tests) * sum(not order.model for order in orders)

    def _show(self) -> None:
        left = self._left()
        status = f"{left:,} left; running {'; '.join(ready.order.title for ready in self.running.values())}"
        self._bar.update(self._task, completed=self.done, total=self.done + left, description=one_line(status))
        self._bar.refresh()
        if self._bar.disable and time.monotonic() - self._said > PLAIN_EVERY:
            self._say(status)

    def _say(self, text: str) -> None:
        self._said = time.monotonic()
        if self._bar.disable:
            note(text)
        else:
            self._bar.console.print(one_line(text), soft_wrap=True)
