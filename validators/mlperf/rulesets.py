"""Finds a rule set, in the `mlperf-logging` package or in a folder, and loads its files on demand."""

import re
from importlib.util import find_spec
from pathlib import Path

from ..model import InputError
from .formats import MLL, MLLOG
from .rulefile import RuleFile, parse_rule_file

_FOLDER = re.compile(r"(training|hpc)_\d+\.\d+\.\d+\w*")
_TYPED = re.compile(
    r"(?:(?P<usage>training|hpc)[-_ /]?)?v?(?P<round>\d+\.\d+)(?P<patch>\.\d+\w*)?(?:/(?P<start>[\w.-]+\.yaml))?"
)


class RuleSet:
    """Rule files name each other by paths from `root`, the folder that holds every rule set."""

    def __init__(self, root: Path, name: str, start: str = "common.yaml") -> None:
        self.root = root.resolve()
        self.name = name
        self.start = f"{name}/{start}"
        self.form = MLL if name.endswith("_0.6.0") else MLLOG
        self._files: dict[str, RuleFile] = {}

    def load(self, name: str) -> RuleFile | None:
        """None if there is no such file under the root. Part of the name comes from the log, so it can be anything."""
        if name not in self._files:
            path = self.root / name
            try:
                if not (path.is_file() and path.resolve().is_relative_to(self.root)):
                    return None
            except OSError:
                return None
            try:
                self._files[name] = parse_rule_file(path.read_bytes(), name)
            except OSError as error:
                raise InputError(f"cannot read the rule file {path}: {error.strerror}") from None
        return self._files[name]

    def benchmarks(self) -> list[str]:
        """The benchmarks that this rule set has files for, if it is laid out by division."""
        names = (path.stem.removeprefix("open_") for path in (self.root / self.name).glob("open_*.yaml"))
        return sorted(set(names) - {"common"})


def packaged_rules() -> Path:
    # Looking the package up runs none of its code.
    spec = find_spec("mlperf_logging")
    if spec is None or not spec.submodule_search_locations:
        raise InputError(
            "MLPerf's rule files are not installed. Run `pip install mlperf-logging`, "
            "or name a folder of them with --rules."
        )
    return Path(spec.submodule_search_locations[0], "compliance_checker")


def open_rules(name: str, folder: Path | None = None) -> RuleSet:
    root = packaged_rules() if folder is None else _root_of(folder)
    known = _rule_sets(root)
    if not known:
        raise InputError(f"{root} holds no MLPerf rule set: expected a file such as training_2.0.0/common.yaml")
    typed = _TYPED.fullmatch(name.strip().lower())
    wanted = f"{typed['usage'] or 'training'}_{typed['round']}{typed['patch'] or '.0'}" if typed else ""
    if not typed or wanted not in known:
        choices = ", ".join(each.removeprefix("training_") for each in known)
        raise InputError(f"there is no MLPerf rule set {name!r}. Choose from: {choices}")
    rules = RuleSet(root, wanted, typed["start"] or "common.yaml")
    if rules.load(rules.start) is None:
        raise InputError(f"there is no rule file {rules.start} in {root}")
    return rules


def _rule_sets(root: Path) -> list[str]:
    return sorted(path.name for path in root.glob("*_*") if path.is_dir() and _FOLDER.fullmatch(path.name))


def _root_of(folder: Path) -> Path:
    """People name one rule set's folder, its parent, the package or a checkout of its repository."""
    if not folder.is_dir():
        raise InputError(f"--rules: {folder} is not a folder")
    folder = folder.resolve()
    if _FOLDER.fullmatch(folder.name):
        return folder.parent
    inner = (folder / "compliance_checker", folder / "mlperf_logging" / "compliance_checker")
    return next((candidate for candidate in inner if candidate.is_dir()), folder)
