"""Tolerances from two runs of the same software: how far a machine moves from one day to the next by itself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from scipy.special import ndtri

from rocm_accept.comparison.changes import ALPHA, Change
from rocm_accept.comparison.fleet import NOT_DRIFT
from rocm_accept.comparison.runs import RunComparison
from rocm_accept.comparison.tolerances import Tolerances
from rocm_accept.errors import InputError

# Beyond this a tolerance would let anything through.
WIDEST = 0.5
# Room above the one move that a figure was seen to make.
HEADROOM = 1.5


def tolerances_between(comparison: RunComparison) -> Tolerances:
    for host in comparison.hosts:
        if changed := next((each for each in host.environment if each.name not in NOT_DRIFT), None):
            raise InputError(
                f"--save-tolerance needs two runs of the same software, or a real regression would count as drift. "
                f"On {host.host}, {changed.name} was {changed.old or 'unset'} and is {changed.new or 'unset'}."
            )
    changes = [change for host in comparison.hosts for change in host.changes]
    if not changes:
        raise InputError("--save-tolerance: the two runs have no figure that can be compared")
    return derive_tolerances(changes, comparison.old.tolerances.default)


def derive_tolerances(changes: Sequence[Change], least: float) -> Tolerances:
    """One move of one figure says little, so the figures of a workload pool theirs."""
    moves = defaultdict(list)
    for change in changes:
        moves[change.workload].append(abs(math.log(change.ratio)))
    # So many deviations leave every figure inside, 39 times in 40; the rest of ALPHA is for the error of the estimate.
    reach = float(ndtri(1 - ALPHA / 2 / len({change.name for change in changes})))
    figures = {name: _share(reach * math.sqrt(math.pi / 2) * fmean(seen)) for name, seen in moves.items()}
    figures = {name: share for name, share in figures.items() if share > least}
    for change in changes:
        own = _share(HEADROOM * abs(math.log(change.ratio)))
        if own > Tolerances(least, figures).of(change.workload, change.name):
            figures[change.name.lower()] = own
    return Tolerances(least, figures)


def _share(logarithm: float) -> float:
    return min(WIDEST, math.ceil(1000 * math.expm1(min(logarithm, 1))) / 1000)
