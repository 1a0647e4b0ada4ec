"""Intervals that cover a share of new rows, whatever their distribution."""

import math
from collections.abc import Sequence


def least_rows(coverage: float, delta: float) -> int:
    """Count the held-out rows that it takes to promise a coverage."""
    return math.ceil(math.log(delta) / math.log(coverage) + 1e-9)


def interval_factor(scores: Sequence[float], coverage: float, delta: float) -> float:
    """Return a score that this share of new rows stays within, with probability 1 - delta.

    The share below the k-th least of m scores is at least the k-th least of m uniform numbers.
    """
    from scipy.special import bdtrc

    rows = len(scores)
    rank = next((k for k in range(1, rows + 1) if bdtrc(k - 1, rows, coverage) <= delta * (1 - 1e-10)), None)
    if rank is None:
        raise ValueError(
            f"a coverage of {coverage} needs {least_rows(coverage, delta)} rows, and there are {rows}"
        )
    return float(sorted(scores)[rank - 1])
