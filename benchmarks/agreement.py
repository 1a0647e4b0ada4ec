"""Checks that two contenders gave the same answer."""

import math

import numpy as np

from benchmarks.figures import DisagreementError


def check_same_move(ours: np.ndarray, theirs: np.ndarray, name: str) -> None:
    """Raise unless the means moved alike. Rounding flips a few ReLUs, which leaves about a thousandth."""
    apart = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not apart < 0.02:
        raise DisagreementError(f"our weights and those of {name} differ by {apart:.1%} of their movement")


def check_same_error(ours: list[list[float]], theirs: list[list[float]], draws: int, name: str) -> None:
    """Raise unless the mean error rates are within five standard errors."""
    mine, rates = np.mean(ours), np.concatenate(theirs)
    if not abs(mine - rates.mean()) <= 5 * math.sqrt(rates.var(ddof=1) / len(rates) + mine / draws):
        raise DisagreementError(f"our error rate is {mine:.4f}, and that of {name} {rates.mean():.4f}")
