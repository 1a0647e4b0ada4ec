"""Intervals that cover a share of new rows, whatever their distribution."""

import math
from bisect import bisect_left
from decimal import ROUND_CEILING, Context

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundlab.bounds.rates import rate_is_at_most

Floats = NDArray[np.float64]

_ROUNDING = 1e-9  # of a width; another batch or processor rounds a prediction otherwise


def least_score(scores: ArrayLike, coverage: float, delta: float, groups: ArrayLike | None = None) -> float:
    """Return the least of the held-out scores that this share of new rows stays within, but for `delta`.

    With `groups`, a new row is a random row of a new group. The bound on the share of rows beyond a score
    falls as the score grows, so the search among the scores costs nothing.

    >>> least_score(range(1, 201), 0.95, 0.035)
    196.0
    """
    values = np.asarray(scores, np.float64)
    units = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes, candidates = np.bincount(units), np.unique(values)

    def suffices(score: float) -> bool:
        return rate_is_at_most(np.bincount(units, values > score) / sizes, None, 1 - coverage, delta)

    if (place := bisect_left(candidates, True, key=suffices)) == len(candidates):
        raise ValueError(f"{len(sizes):,} held-out units are too few for a coverage of {coverage}")
    return float(candidates[place])


def rounded_up(width: float, digits: int = 4) -> float:
    """Round a width up to a few digits, so that it stays true as it is printed."""
    return float(Context(digits, ROUND_CEILING).create_decimal(width * (1 + _ROUNDING)))


def interval(centres: Floats, half_widths: Floats) -> tuple[Floats, Floats]:
    """Return the ends, moved outwards for rounding: a common value may lie exactly on one."""
    reach = half_widths * (1 + _ROUNDING) + 4 * math.ulp(1) * np.abs(centres)
    return centres - reach, centres + reach
