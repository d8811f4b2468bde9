"""The options of `check` and `samples`. Each way of judging imports only what it needs, to start quickly."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from rocm_accept.errors import InputError
from rocm_accept.logs.checked import CheckedLog
from rocm_accept.logs.sources import find_logs
from rocm_accept.runs.tree import is_run
from rocm_accept.text import one_line
from rocm_accept.validators.readers import Reader, read_mlperf
from rocm_accept.validators.wording import choose, some

Judge = Callable[[Path], CheckedLog]


def remark(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def refuse_with(reason: str, **flags: object) -> None:
    for name, value in flags.items():
        if value:
            raise InputError(f"--{name} {reason}")


def logs_to_check(path: Path) -> list[Path]:
    if is_run(path):
        raise InputError(f"{path} is a run folder; judge it with `rocm-accept report`")
    logs, others = find_logs(path)
    if others:
        remark(f"Not taken for logs: {some([str(other.relative_to(path)) for other in others])}")
    return logs


def named_reader(reader: str, model: str = "") -> Reader | None:
    if model:
        refuse_with("does not go with --model, which is for MLPerf logs", reader=reader.lower() not in ("", "mlperf"))
        return partial(read_mlperf, model=model)
    if not reader:
        return None
    from rocm_accept.logs.standards import find_reader

    return find_reader(reader)


def by_expectation(expect: str, reader: str, facts: Iterable[str]) -> Judge:
    from rocm_accept.logs.judging import judge_log, parse_facts
    from rocm_accept.logs.standards import find_standard

    standard = find_standard(expect) if expect else None
    return partial(judge_log, standard=standard, reader=named_reader(reader), given=parse_facts(facts))


def by_rules(name: str, usage: str, folder: str, werror: bool) -> Judge:
    from rocm_accept.logs.compliance import judge_compliance
    from rocm_accept.validators.mlperf.rulesets import open_rules

    if usage and not name.lower().startswith(usage := choose("--usage", usage, ("training", "hpc"))):
        refuse_with(f"{usage} does not go with --mlperf {name}", usage=name.lower().startswith(("training", "hpc")))
        name = f"{usage}_{name}"
    return partial(judge_compliance, rules=open_rules(name, Path(folder) if folder else None), werror=werror)
