"""Picking the threshold that meets a requirement. docs/explanations/claims.md has the proofs."""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from boundlab.bounds.kl import binary_kl
from boundlab.bounds.rates import least_rows, rows_bound
from boundlab.models.claims.counting import Count
from boundlab.models.claims.evidence import Evidence, Floats
from boundlab.models.claims.options import Requirement

_CANDIDATES = 400
_EVERY_ROW = -np.finfo(float).max


@dataclass(frozen=True)
class Choice:
    """A threshold, and what picking it costs the other claims.

    Attributes:
        upper: The bound on the requirement's mistakes that the picking itself shows, if it shows one.
        candidates: How many thresholds could have been picked.
        pivot: The row whose score it is, which the other claims must not count.
        more: How many times the rows it would take, for a requirement that more rows could meet.
    """

    threshold: float | None
    upper: float | None
    candidates: int
    pivot: int | None = None
    more: float | None = None


def needs_pilot(requirement: Requirement | None, *, grouped: bool) -> bool:
    """Say whether the candidates must come from other rows."""
    return requirement is not None and (grouped or requirement.claim.kind != "recall")


def choose(evidence: Evidence, requirement: Requirement, delta: float, spare: float) -> Choice:
    """Pick with the chance `delta` of a false pass.

    Failing that, take the one whose bound at `spare` is best.
    """
    if needs_pilot(requirement, grouped=evidence.population.groups is not None):
        return _in_sequence(evidence, requirement, delta, spare)
    assert evidence.answers.score is not None
    score, allowed = evidence.answers.score, requirement.mistakes
    own = np.flatnonzero(evidence.population.truth == requirement.claim.label)
    if not len(own):
        return Choice(None, None, len(score) + 1)
    # The k-th least score misses a share of the label that is distributed as a k-th least uniform number.
    misses = max(0, bisect.bisect(range(len(own)), allowed, key=lambda k: rows_bound(k, len(own), delta)) - 1)
    pivot = int(own[np.argsort(score[own], kind="stable")[misses]])
    upper, threshold = rows_bound(misses, len(own), delta), score[pivot] - evidence.slack * abs(score[pivot])
    more = None if upper <= allowed else least_rows(allowed, delta) / len(own)
    return Choice(float(threshold), upper, len(score) + 1, pivot, more)


def _in_sequence(evidence: Evidence, requirement: Requirement, delta: float, spare: float) -> Choice:
    """Test the candidates from the safest on. A pass hands its delta to the next, and a failure loses it."""
    claim, allowed, population = requirement.claim, requirement.mistakes, evidence.population
    thresholds, shares = _candidates(evidence.pilot)
    budgets = np.zeros(len(thresholds))
    if claim.kind == "recall":
        thresholds, budgets[0] = thresholds[::-1], delta
    else:  # The first candidates leave few rows, and may fail by chance, so there are several starts.
        units = len(evidence.rows) if population.groups is None else len(np.unique(population.groups))
        first = min(1, 3 * least_rows(allowed, delta) / units)
        starts = first * 3.0 ** np.arange(1 + min(4, max(0, int(math.log(0.5 / first, 3)))))
        places = np.minimum(shares.searchsorted(starts), len(shares) - 1)
        np.add.at(budgets, places, 0.95 * delta / len(starts))
        budgets[-1] += 0.05 * delta
    counts = [Count.of(claim, population, evidence.answers.at(threshold)) for threshold in thresholds]
    passed, carried = None, 0.0
    for threshold, budget, count in zip(thresholds.tolist(), budgets.tolist(), counts, strict=True):
        carried += budget
        if carried and count.upper(carried) <= allowed:
            passed = threshold
        else:
            carried = 0.0
    if passed is not None:
        return Choice(passed, allowed, len(thresholds))
    best = min(range(len(counts)), key=lambda place: counts[place].upper(spare / len(counts)))
    hopes = [c.units * binary_kl(c.rate, allowed) for c in counts if c.units >= 10 and c.rate < allowed]
    more = max(1.2, -math.log(delta / 5) / max(hopes)) if hopes else None
    return Choice(float(thresholds[best]), None, len(thresholds), more=more)


def _candidates(pilot: Floats) -> tuple[Floats, Floats]:
    """Return thresholds from the highest down, and the share of the rows that should reach each."""
    shares = np.linspace(0, 1, _CANDIDATES) ** 1.5
    ranked = np.sort(pilot)[::-1]
    quantiles = np.interp(shares, (np.arange(len(ranked)) + 1) / (len(ranked) + 1), ranked)
    thresholds, first = np.unique(-np.append(quantiles[:-1], _EVERY_ROW), return_index=True)
    return -thresholds, np.append(shares[first[1:] - 1], 1.0)
