"""Picking the threshold that meets a requirement. docs/explanations/claims.md has the proofs."""

import bisect
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.bounds.budget import Budget
from boundlab.bounds.holdout import holdout_bound
from boundlab.bounds.kl import binary_kl
from boundlab.bounds.rates import least_rows, rate_bound, rate_is_at_most
from boundlab.models.claims import kinds
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.measure import Codes, Floats
from boundlab.models.claims.options import Requirement
from boundlab.models.streams import stream_seed

CANDIDATES = 400
EVERY_ROW = float(-np.finfo(float).max)
_PILOT_SHARE, _MOST_PILOT = 0.02, 200
_MOST_PICKING = 0.8  # of the rows, where other claims get the rest


@dataclass(frozen=True)
class Choice:
    """A threshold, and what picking it costs the other claims.

    Attributes:
        mistakes: For each requirement that the picking itself bounds, that bound on its rate of mistakes.
        candidates: How many thresholds could have been picked.
        pivot: The row whose score it is, which the other claims must not count.
        more: How many times the rows it would take, for a requirement that more rows could meet.
    """

    threshold: float | None = None
    mistakes: Sequence[float] = ()
    candidates: int = 1
    pivot: int | None = None
    more: float | None = None
    method: str = "fallback sequence"


@dataclass(frozen=True, eq=False)
class _Tally:
    """The kinds of units at one threshold. `a` holds mistakes, of which that rate is `allowed`."""

    a: Floats
    b: Floats
    counts: Codes
    allowed: float


def needs_pilot(requirement: Requirement | None, *, grouped: bool) -> bool:
    """Say whether the candidates must come from other rows."""
    return requirement is not None and (grouped or not isinstance(requirement.measure, kinds.Recall))


def pilot_rows(units: Codes) -> NDArray[np.bool_]:
    """Mark a few whole units, blind to their values, whose scores give the candidates."""
    shuffled = np.random.default_rng(stream_seed(0, "pilot")).permutation(np.flatnonzero(np.bincount(units)))
    count = max(2, min(20, len(shuffled) // 10), round(_PILOT_SHARE * len(shuffled)))
    return np.isin(units, shuffled[: min(_MOST_PILOT, count)])


def pickers(requirements: Sequence[Requirement]) -> list[Requirement]:
    """Return those that pick the threshold together. The others are checked where it falls.

    The highest threshold that keeps a recall is also the best for the label's other claims.
    """
    first = requirements[0]
    if isinstance(first.measure, kinds.Recall):
        return [first]
    strictest = {each.measure: each for each in reversed(requirements)}
    return [
        each
        for each in requirements
        if each.measure.argument == first.measure.argument and strictest[each.measure] is each
    ]


def picking_rows(evidence: Evidence, requirement: Requirement, delta: float) -> NDArray[np.bool_]:
    """Mark a random half of the units, to pick the threshold while the others count the other claims.

    For a recall it reads on until it has enough of the label. What it has not read is still independent.
    """
    units = evidence.units
    turns = np.random.default_rng(stream_seed(0, "picking")).permutation(units.max() + 1)[units]
    count = (units.max() + 2) // 2
    if isinstance(requirement.measure, kinds.Recall):
        found = np.flatnonzero(np.bincount(turns[evidence.population.truth == requirement.measure.label]))
        enough = np.append(found, units.max())[min(len(found), 2 * least_rows(requirement.mistakes, delta))]
        count = max(count, min(enough + 1, int(_MOST_PICKING * units.max())))
    return turns < count


def choose(evidence: Evidence, requirements: Sequence[Requirement], budget: Budget, spare: float) -> Choice:
    """Pick within the budget. Failing that, take the threshold whose bound at `spare` is best."""
    if needs_pilot(requirements[0], grouped=evidence.population.groups is not None):
        return _in_sequence(evidence, requirements, budget, spare)
    assert evidence.answers.score is not None
    score, allowed, delta = evidence.answers.score, requirements[0].mistakes, budget.each(1).delta
    own = np.flatnonzero(evidence.population.truth == requirements[0].measure.label)
    if not len(own):
        return Choice(candidates=len(score) + 1)
    # The k-th least score misses a share of the label that is distributed as a k-th least uniform number.
    misses = max(
        0, bisect.bisect(range(len(own)), allowed, key=lambda k: holdout_bound(k, len(own), delta)) - 1
    )
    pivot = int(own[np.argsort(score[own], kind="stable")[misses]])
    upper = holdout_bound(misses, len(own), delta)
    threshold = score[pivot] - evidence.slack * abs(score[pivot])
    more = None if upper <= allowed else least_rows(allowed, delta) / len(own)
    return Choice(float(threshold), [upper], len(score) + 1, pivot, more, "order statistic")


def _in_sequence(
    evidence: Evidence, requirements: Sequence[Requirement], budget: Budget, spare: float
) -> Choice:
    """Test the candidates from the safest on. A pass hands its delta to the next, and a failure loses it."""
    (thresholds, shares), delta = _candidates(evidence.pilot), budget.delta
    deltas = np.zeros(len(thresholds))
    tallies = list(zip(*(_tallies(evidence, each, thresholds) for each in requirements), strict=True))
    if isinstance(requirements[0].measure, kinds.Recall):
        thresholds, tallies, deltas[0] = thresholds[::-1], tallies[::-1], budget.each(1).delta
    else:  # The first candidates leave few rows, and may fail by chance, so there are several starts.
        first = min(1, 3 * least_rows(requirements[0].mistakes, delta) / (evidence.units.max() + 1))
        starts = first * 3.0 ** np.arange(1 + min(4, max(0, int(math.log(0.5 / first, 3)))))
        deltas[-1] = budget.take(0.05).delta
        np.add.at(
            deltas, np.minimum(shares.searchsorted(starts), len(shares) - 1), budget.each(len(starts)).delta
        )
    passed, carried = None, 0.0
    for threshold, share, found in zip(thresholds.tolist(), deltas.tolist(), tallies, strict=True):
        carried += share
        if carried and all(rate_is_at_most(t.a, t.b, t.allowed, carried, t.counts) for t in found):
            passed = threshold
        else:
            carried = 0.0
    if passed is not None:
        return Choice(passed, [each.mistakes for each in requirements], len(thresholds))
    shortfalls, hopes, at = [], [], Budget(spare).each(len(thresholds)).delta
    for found in tallies:
        shortfalls.append(max(rate_bound(t.a, t.b, at, t.counts) - t.allowed for t in found))
        hopes.append(min(map(_hope, found)))
    more = max(1.2, math.log(5 / delta) / max(hopes)) if max(hopes) else None
    return Choice(float(thresholds[np.argmin(shortfalls)]), [], len(thresholds), more=more)


def _tallies(evidence: Evidence, requirement: Requirement, thresholds: Floats) -> Iterator[_Tally]:
    """Count the units at each of some falling thresholds. A step counts only the rows that it passes.

    Each share of a requirement is 0 or 1, so a unit's size and its two sums are the digits of one key.
    """
    assert evidence.answers.score is not None
    units, order = evidence.units, np.argsort(-evidence.answers.score)
    sizes, keys = np.unique(np.bincount(units), return_inverse=True)
    base, ends = sizes[-1] + 1, (-evidence.answers.score[order]).searchsorted(-thresholds, "right")
    shares = (requirement.measure.shares(evidence.scored(end)) for end in (math.inf, -math.inf))
    below, above = (base * np.asarray(b) + np.asarray(a) for a, b in shares)
    keys *= base**2
    np.add.at(keys, units, below)
    tally = _counted(keys)
    for rows in np.split(order, ends)[:-1]:
        moved = pd.unique(units[rows])
        tally -= _counted(keys[moved])
        np.add.at(keys, units[rows], above[rows] - below[rows])
        tally += _counted(keys[moved])
        size, b, a = np.unravel_index(list(tally), (len(sizes), base, base))
        tops, bottoms, counts = a / sizes[size], b / sizes[size], np.array(list(tally.values()))
        mistakes = tops if requirement.side == "upper" else bottoms - tops
        yield _Tally(mistakes[b > 0], bottoms[b > 0], counts[b > 0], requirement.mistakes)


def _counted(keys: Codes) -> Counter[int]:
    distinct, counts = np.unique(keys, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


def _hope(tally: _Tally) -> float:
    """Return the evidence for a requirement, in nats."""
    units = int(tally.counts.sum())
    rate = float(tally.counts @ tally.a) / float(tally.counts @ tally.b) if units >= 10 else 1
    return units * binary_kl(rate, tally.allowed) if rate < tally.allowed else 0


def _candidates(pilot: Floats) -> tuple[Floats, Floats]:
    """Return thresholds from the highest down, and the share of the rows that should reach each."""
    shares = np.linspace(0, 1, CANDIDATES) ** 1.5
    ranked = np.sort(pilot)[::-1]
    quantiles = np.interp(shares, (np.arange(len(ranked)) + 1) / (len(ranked) + 1), ranked)
    thresholds, first = np.unique(-np.append(quantiles[:-1], EVERY_ROW), return_index=True)
    return -thresholds, np.append(shares[first[1:] - 1], 1.0)
