"""An expectation applied to a log: how it ended, its recipe, and each check."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from . import checks
from .conditions import KNOWN_FACTS, describe, describe_all, holds
from .expectations import Expectation
from .model import End, Ending, Event, Fact, Finding, Outcome, Reading, Restart, Sample, Scalar
from .readers import NO_ENDING
from .tally import Tally
from .templates import show
from .wording import suggest

_BAD_ENDINGS = {
    End.DIVERGED: (
        Outcome.FAIL,
        "the run diverged",
        "With the standard recipe, suspect the arithmetic: `rocm-accept verify --only known-answer` names the layer.",
    ),
    End.CRASHED: (
        Outcome.FAIL,
        "the run crashed",
        "Read the log from this line on, and the kernel log of the same time; `rocm-accept doctor` checks the machine.",
    ),
    End.CUT_OFF: (
        Outcome.INCONCLUSIVE,
        "the run is not shown to finish",
        "Keep both standard output and standard error to the end (`COMMAND > LOG 2>&1`). If the run hung or was "
        "killed, read the kernel log of that time.",
    ),
}


@dataclass(frozen=True)
class Context:
    # What is known of the run apart from its log (stack, family, gfx, gpu_model). It outranks the log in `when`.
    values: Mapping[str, Scalar] = field(default_factory=dict)
    # A run of our own must state its whole recipe; an excerpt that someone pasted need not.
    demand_recipe: bool = False


_NO_CONTEXT = Context()


def recipe_id(name: str) -> str:
    return f"{name}.recipe"


def apply(name: str, expectation: Expectation, reading: Reading, context: Context = _NO_CONTEXT) -> list[Finding]:
    restarts = [Restart(0)] * (reading.attempts - 1)
    events: Iterable[Event] = chain(restarts, reading.facts.values(), reading.samples, [reading.ending])
    return judge_events(name, expectation, events, context)


def judge_events(
    name: str, expectation: Expectation, events: Iterable[Event], context: Context = _NO_CONTEXT
) -> list[Finding]:
    """The findings for the last attempt among `events`, without keeping its samples."""
    tallies: dict[str, list[Tally]] = {check.metric: [] for check in expectation.checks}
    in_order = _start(expectation, tallies)
    facts: dict[str, Fact] = {}
    ending, attempts = NO_ENDING, 1
    for event in events:
        if isinstance(event, Sample):
            for tally in tallies.get(event.metric, ()):
                tally.add(event)
        elif isinstance(event, Fact):
            facts[event.name] = event
        elif isinstance(event, Restart):
            in_order, facts, ending, attempts = _start(expectation, tallies), {}, NO_ENDING, attempts + 1
        else:
            ending = event
    known = known_facts({fact.name: fact.value for fact in facts.values()}, context.values)
    judged = [finding for tally in in_order for finding in checks.judge(name, tally, known)]
    if judged and all(finding.outcome is Outcome.NOT_APPLICABLE for finding in judged):
        step = "Add a check for this kind of run to the expectation."
        judged.append(Finding(f"{name}.checks", Outcome.INCONCLUSIVE, "no check applies to this run", next_step=step))
    recipe = [_recipe(name, expectation, facts, context.demand_recipe)] if expectation.recipe else []
    findings = [_ending(name, ending, attempts), *recipe, *judged]
    # Bad luck is an excuse only when nothing else is wrong.
    only_near = all(finding.near_miss for finding in findings if finding.blocks)
    return [replace(finding, near_miss=finding.near_miss and only_near) for finding in findings]


def known_facts(stated: Mapping[str, Scalar], given: Mapping[str, Scalar]) -> dict[str, Scalar]:
    """What `when` sees."""
    known: dict[str, Scalar] = {
        name: value for name, value in (*stated.items(), *given.items()) if value not in (None, "")
    }
    if "device_name" in known and known.get("device") != "cpu":
        known.setdefault("gpu_model", known["device_name"])
    if "rocm_version" in known:
        known.setdefault("rocm", known["rocm_version"])
    if "torch_version" in known:
        known.setdefault("family", "pytorch")
    if "gfx" in known:
        # The runtime adds features to the target: gfx90a:sramecc+:xnack-.
        known["gfx"] = str(known["gfx"]).partition(":")[0]
    return known


def judge_median(
    name: str, expectation: Expectation, attempts: Sequence[Finding], known: Mapping[str, Scalar]
) -> Finding:
    """One finding from those that a check gave for several seeds. Each of them must have a value."""
    first = attempts[0]
    check_id = first.id.removeprefix(f"{name}.").partition(".")[0]
    general = next(check for check in expectation.checks if check.id == check_id)
    check = general.in_force(known, dict(zip(general.group_by, first.group, strict=True)))
    values = [finding.value for finding in attempts if finding.value is not None]
    median = statistics.median(values)
    passed = check.admits(median)
    summary = f"{check.metric} has a median of {show(median)} over {len(values)} seeds ({', '.join(map(show, values))})"
    return replace(
        first,
        outcome=Outcome.PASS if passed else Outcome.FAIL,
        summary=f"{summary}, {check.verdict_on(median)}",
        observed=show(median),
        value=median,
        near_miss=checks.is_near_miss(check, median),
        cause="" if passed else first.cause,
        next_step="" if passed else first.next_step,
    )


def _start(expectation: Expectation, by_metric: dict[str, list[Tally]]) -> list[Tally]:
    fresh = [Tally(check) for check in expectation.checks]
    for metric in by_metric:
        by_metric[metric] = [tally for tally in fresh if tally.check.metric == metric]
    return fresh


def _ending(name: str, ending: Ending, attempts: int) -> Finding:
    outcome, summary, step = _BAD_ENDINGS.get(ending.kind, (Outcome.PASS, "the run completed", ""))
    summary += f": {ending.detail}" if ending.detail else ""
    summary += f" (the last of {attempts} attempts in this log)" if attempts > 1 else ""
    return Finding(f"{name}.completed", outcome, summary, ending.kind, End.COMPLETED, next_step=step, line=ending.line)


def _recipe(name: str, expectation: Expectation, facts: Mapping[str, Fact], demanded: bool) -> Finding:
    recipe = expectation.recipe
    stated = {key: facts[key].value for key in recipe if key in facts and facts[key].value is not None}
    differing = [key for key, value in stated.items() if not holds(key, recipe[key], value)]
    unstated = [key for key, condition in recipe.items() if key not in stated and condition is not None]
    expected = describe_all({key: value for key, value in recipe.items() if value is not None or key in stated})
    finding = Finding(recipe_id(name), Outcome.PASS, "the recipe is as expected", describe_all(stated), expected)
    if differing:
        details = "; ".join(f"{key} is {show(stated[key])}, not {describe(recipe[key])}" for key in differing)
        return replace(
            finding,
            outcome=Outcome.FAIL,
            summary=f"the recipe differs: {details}",
            cause="The pass marks mean something only for the recipe that they were set for.",
            next_step="Run the standard recipe, or judge this log by the expectation of its own workload.",
            line=facts[differing[0]].line,
        )
    doubts = [f"the log does not state {', '.join(unstated)}"] if unstated else []
    if "resumed_from" in facts and "resumed_from" not in recipe:
        doubts.append(f"the log does not show how {facts['resumed_from'].value}, which the run resumed from, was made")
    if not doubts:
        return finding
    outcome = Outcome.INCONCLUSIVE if demanded else Outcome.WARNING
    step = "Keep the log from the run's first line, where the settings are printed."
    if unknown := [key for key in unstated if key not in KNOWN_FACTS]:
        outcome = Outcome.INCONCLUSIVE
        step += f" Or correct {unknown[0]} in the recipe: {suggest(unknown[0], [*KNOWN_FACTS, *facts])}"
    return replace(finding, outcome=outcome, summary="; ".join(doubts), next_step=step)
