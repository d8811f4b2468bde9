"""From any tree of runs and grids to rows. A grid is walked by its plan, so a run that left nothing has a row too."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from rocm_accept.errors import InputError
from rocm_accept.grids.matrix import shown
from rocm_accept.grids.orders import Order, first_orders, orders_for
from rocm_accept.grids.reading import read_rows
from rocm_accept.grids.records import GridFolder
from rocm_accept.grids.rows import Ending, Kind, Place, Row, kind_of
from rocm_accept.runs.cores import map_on_cores
from rocm_accept.runs.tree import is_run, walk


def read_tree(root: Path) -> list[Row]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    unreadable: list[Row] = []
    folders = list(walk(root, lambda error: unreadable.append(Row(error.filename, Ending.DAMAGED, str(error)))))
    runs = list(filter(is_run, folders))
    loose = dict(zip(runs, map_on_cores(read_rows, runs), strict=True))
    grids = [grid for grid in map(GridFolder, folders) if grid.exists()]
    rows = [row for grid in grids for row in _grid_rows(grid, lambda run: loose.pop(run, []))]
    rows += [row for run in loose.values() for row in run] + unreadable
    if not rows:
        raise InputError(f"{root} is not a run folder, and holds none")
    return _linked(rows)


def _grid_rows(folder: GridFolder, take: Callable[[Path], list[Row]]) -> list[Row]:
    try:
        plan = folder.read_plan()
    except (InputError, OSError) as error:
        return [Row(str(folder.root), Ending.DAMAGED, str(error))]
    places = {cell.id: index for index, cell in enumerate(plan.cells)}
    rows = []
    for order in sorted(first_orders(plan), key=lambda order: places.get(order.cell.id, 0)):
        own = _placed(folder, order, take(folder.run(order.name)))
        tests = orders_for(plan, [row.model for row in own if row.model])
        rows += own + [row for test in tests for row in _placed(folder, test, take(folder.run(test.name)))]
        if plan.tests and not order.model:
            rows += [_untestable(row) for row in own if row.passed and not row.model]
    return rows


def _untestable(training: Row) -> Row:
    problem = f"{training.workload} kept no checkpoint, so it cannot be tested."
    return Row(training.run, Ending.NOT_RUN, problem, kind=Kind.TEST, grid=training.grid, cell=training.cell)


def rows_of_order(folder: GridFolder, order: Order) -> list[Row]:
    run = folder.run(order.name)
    return _placed(folder, order, read_rows(run) if is_run(run) else [])


def _placed(folder: GridFolder, order: Order, rows: Sequence[Row]) -> list[Row]:
    """The rows of a planned run, with what the plan knows of it."""
    cell, model, said = order.cell, order.model, folder.problem(order.name)
    name = model.cell if model else cell.name
    asked = {key: shown(key, cell.settings.get(key, "")) for key in ("hosts", "gpus", "stack", "rocm", "driver")}
    placed = []
    for found in rows or [Row(str(folder.run(order.name)), Ending.NOT_RUN, "Finish the grid with `grid --resume`.")]:
        row = replace(found, grid=str(folder.root), cell=name, test=cell.name if model else "")
        if not row.job:
            parameters = {**cell.recipe, **({"checkpoint": model.checkpoint} if model else {})}
            row = replace(row, workload=cell.workload, parameters=parameters, seed=order.seed, kind=kind_of(parameters))
        if not row.place.host:
            row = replace(row, place=Place(asked["hosts"], asked["gpus"], "", *list(asked.values())[2:]))
        if row.ending in (Ending.NOT_RUN, Ending.INTERRUPTED) and said.is_file():
            row = replace(row, problem=said.read_text(encoding="utf-8", errors="replace"))
        if not model:
            row = replace(row, repetition=order.repetition, model=row.model and replace(row.model, cell=name))
        placed.append(row)
    return placed


def _linked(rows: Sequence[Row]) -> list[Row]:
    """Each test with the training that made its checkpoint, also after the tree was moved."""
    trainings = defaultdict(list)
    for row in rows:
        if row.job and row.kind is not Kind.TEST:
            trainings[Path(row.run).name, row.job].append(row)

    def link(row: Row) -> Row:
        checkpoint = str(row.parameters.get("checkpoint", ""))
        run, _, rest = checkpoint.rpartition("/logs/")
        # Two grids of one file have runs of the same names.
        training = max(
            trainings.get((Path(run).name, rest.partition("/")[0]), ()),
            key=lambda each: (len(os.path.commonpath([each.run, row.run])), each.run == run),
            default=None,
        )
        return replace(row, training=training, cell=training.cell, seed=training.seed) if training else row

    return [link(row) if row.kind is Kind.TEST else row for row in rows]
