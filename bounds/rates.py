"""Bounds on how often a fixed predictor errs, on rows that are independent or come in independent groups."""

import math
from collections.abc import Sequence

from boundlab.bounds.holdout import holdout_bound
from boundlab.bounds.kl import kl_inverse


def rows_bound(mistakes: int, rows: int, delta: float) -> float:
    """Return the exact binomial bound, which is 1 where there are no rows."""
    return holdout_bound(mistakes, rows, delta) if rows else 1.0


def groups_bound(rates: Sequence[float], delta: float) -> float:
    """Bound the error on a random row of a new group, given the error rate in each group.

    This is Hoeffding's.
    """
    if not len(rates):
        return 1.0
    return kl_inverse(min(1.0, math.fsum(rates) / len(rates)), -math.log(delta) / len(rates))


def complement(bound: float) -> float:
    """Turn an upper bound on a rate into a lower one on the opposite rate, rounding down."""
    return max(0.0, math.nextafter(1 - bound, 0))


def least_rows(level: float, delta: float) -> int:
    """Count the rows that it takes to show a rate of mistakes of at most `level`, if none is wrong."""
    return math.ceil(math.log(delta) / math.log1p(-level))
