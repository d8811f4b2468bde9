"""The runs that a plan stands for, each with a stable name, and the settings of an ordinary `verify`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rocm_accept.grids.cells import with_settings
from rocm_accept.grids.records import COPIES, Cell, GridFolder, GridPlan, Model
from rocm_accept.settings import Settings
from rocm_accept.stacks.definitions import named_stack, wants_gpu
from rocm_accept.validators.model import Scalar

_SOFTWARE: dict[str, Scalar] = {"rocm": "", "image": "", "native": False}
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Order:
    name: str
    cell: Cell
    seed: int
    repetition: int = 1
    # What a test is of.
    model: Model | None = None

    @property
    def title(self) -> str:
        if self.model:
            return f"{self.cell.name} of {self.model.cell}, seed {self.seed}"
        return f"{self.cell.name}, repetition {self.repetition}"


def first_orders(plan: GridPlan) -> list[Order]:
    """In whole rounds, so that a machine's drift over time does not fall on one cell alone."""
    runs = [
        Order(f"{cell.id}-{repetition}", cell, seed, repetition)
        for repetition, seed in enumerate(plan.seeds, 1)
        for cell in plan.cells
    ]
    return runs + orders_for(plan, plan.models)


def orders_for(plan: GridPlan, models: Iterable[Model]) -> list[Order]:
    return [Order(f"{model.name}-{test.id}", test, model.seed, model=model) for model in models for test in plan.tests]


def settings_of(order: Order, plan: GridPlan, folder: GridFolder, common: Settings) -> Settings:
    cell, parameters = order.cell, dict(order.cell.parameters)
    changes: dict[str, object] = {**cell.settings, "only": [cell.workload], "seed": order.seed, "label": order.title}
    changes |= {"out": folder.run(order.name), "resume": None, "repeat": None, "baseline": None}
    changes |= {name: folder.root / copy for name, copy in COPIES.items() if (folder.root / copy).exists()}
    if cell.marks:
        changes["expect"] = folder.marks(cell)
    if model := order.model:
        changes |= _taken_over(model, cell.settings, common) | {"repeat": plan.test_repetitions}
        parameters = {"data": model.data} if "data" in cell.recipe else {}
        parameters |= {**cell.parameters, "checkpoint": model.checkpoint}
    changes["parameters"] = {cell.workload: parameters} if parameters else {}
    settings = with_settings(common, changes, order.title)
    if order.model and not wants_gpu(settings):
        settings = settings.model_copy(update={"gpus": ()})
    return _with_threads(settings, plan.threads or (1 if plan.concurrency > 1 else 0))


def _taken_over(model: Model, own: Mapping[str, Scalar], common: Settings) -> dict[str, object]:
    """A test runs where and as its model was trained, but for what it changes. The driver may have been replaced."""
    taken: dict[str, object] = {**model.settings, "driver": ""}
    for name in {"data_dir", "bundle", "ssh_config", "allow_unverified_data"} & common.model_fields_set:
        taken.pop(name, None)
    if own.keys() & {"stack", *_SOFTWARE}:
        taken |= _SOFTWARE
    if "stack" in own:
        taken["apptainer"] = False
    if "hosts" in own:
        taken["gpus"] = ""
    return taken | dict(own)


def _with_threads(settings: Settings, threads: int) -> Settings:
    """Runs that each take every core are many times slower side by side. Through the stack it reaches any host."""
    if not threads or not settings.stack or (stack := named_stack(settings, settings.stack)).device != "cpu":
        return settings
    entry = settings.stacks.get(stack.name, {}) | {"env": stack.env | dict.fromkeys(_THREADS, str(threads))}
    return settings.model_copy(update={"stacks": settings.stacks | {stack.name: entry}})
