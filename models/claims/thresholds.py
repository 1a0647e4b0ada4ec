"""Picking the threshold that meets a requirement. docs/explanations/claims.md has the proofs."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boundlab.bounds.budget import Budget
from boundlab.bounds.holdout import holdout_bound
from boundlab.bounds.kl import binary_kl
from boundlab.bounds.rates import least_rows, rate_bound
from boundlab.models.claims import kinds
from boundlab.models.claims.counting import Count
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


def needs_pilot(requirement: Requirement | None, *, grouped: bool) -> bool:
    """Say whether the candidates must come from other rows."""
    return requirement is not None and (grouped or not isinstance(requirement.measure, kinds.Recall))


def pilot_rows(units: Codes) -> NDArray[np.bool_]:
    """Mark a few whole units, blind to their values, whose scores give the candidates."""
    shuffled = np.random.default_rng(stream_seed(0, "pilot")).permutation(np.unique(units))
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
        found = np.unique(turns[evidence.population.truth == requirement.measure.label])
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
    upper, threshold = (
        holdout_bound(misses, len(own), delta),
        score[pivot] - evidence.slack * abs(score[pivot]),
    )
    more = None if upper <= allowed else least_rows(allowed, delta) / len(own)
    return Choice(float(threshold), [upper], len(score) + 1, pivot, more, "order statistic")


def _in_sequence(
    evidence: Evidence, requirements: Sequence[Requirement], budget: Budget, spare: float
) -> Choice:
    """Test the candidates from the safest on. A pass hands its delta to the next, and a failure loses it."""
    (thresholds, shares), delta = _candidates(evidence.pilot), budget.delta
    deltas = np.zeros(len(thresholds))
    if isinstance(requirements[0].measure, kinds.Recall):
        thresholds, deltas[0] = thresholds[::-1], budget.each(1).delta
    else:  # The first candidates leave few rows, and may fail by chance, so there are several starts.
        first = min(1, 3 * least_rows(requirements[0].mistakes, delta) / (evidence.units.max() + 1))
        starts = first * 3.0 ** np.arange(1 + min(4, max(0, int(math.log(0.5 / first, 3)))))
        deltas[-1] = budget.take(0.05).delta
        np.add.at(
            deltas, np.minimum(shares.searchsorted(starts), len(shares) - 1), budget.each(len(starts)).delta
        )

    def counts(threshold: float) -> list[tuple[Count, Requirement]]:
        scored = evidence.scored(threshold)
        return [(Count.of(each.measure, scored), each) for each in requirements]

    passed, carried = None, 0.0
    for threshold, share in zip(thresholds.tolist(), deltas.tolist(), strict=True):
        carried += share
        if carried and all(count.shows(each, carried) for count, each in counts(threshold)):
            passed = threshold
        else:
            carried = 0.0
    if passed is not None:
        return Choice(passed, [each.mistakes for each in requirements], len(thresholds))
    shortfalls, hopes, at = [], [], Budget(spare).each(len(thresholds)).delta
    for found in map(counts, thresholds.tolist()):
        shortfalls.append(max(rate_bound(c.mistakes(r.side), c.b, at) - r.mistakes for c, r in found))
        hopes.append(min(_hope(count, each) for count, each in found))
    more = max(1.2, math.log(5 / delta) / max(hopes)) if max(hopes) else None
    return Choice(float(thresholds[np.argmin(shortfalls)]), [], len(thresholds), more=more)


def _hope(count: Count, requirement: Requirement) -> float:
    """Return the evidence for a requirement, in nats."""
    rate = count.mistakes(requirement.side).sum() / count.b.sum() if len(count.b) >= 10 else 1
    return len(count.b) * binary_kl(rate, requirement.mistakes) if rate < requirement.mistakes else 0


def _candidates(pilot: Floats) -> tuple[Floats, Floats]:
    """Return thresholds from the highest down, and the share of the rows that should reach each."""
    shares = np.linspace(0, 1, CANDIDATES) ** 1.5
    ranked = np.sort(pilot)[::-1]
    quantiles = np.interp(shares, (np.arange(len(ranked)) + 1) / (len(ranked) + 1), ranked)
    thresholds, first = np.unique(-np.append(quantiles[:-1], EVERY_ROW), return_index=True)
    return -thresholds, np.append(shares[first[1:] - 1], 1.0)
