"""How good a GP's predictions are on held-out rows."""

import math
from statistics import NormalDist

from torch import Tensor

SCORES = ("rmse", "nlpd", "target_rmse", "baseline_rmse", "coverage", "interval_width")
_HALF_WIDTH = NormalDist().inv_cdf(0.975)  # of a 95% interval, in standard deviations


def scores(means: Tensor, variances: Tensor, targets: Tensor, unit: float = 1.0) -> dict[str, float]:
    """Score standardised predictions. `rmse` and `nlpd` stay standardised; other lengths take the unit."""
    errors, half_widths = targets - means, _HALF_WIDTH * variances.sqrt()
    rmse = errors.square().mean().sqrt()
    values = (
        rmse,
        ((2 * math.pi * variances).log() + errors.square() / variances).mean() / 2,
        rmse * unit,
        targets.square().mean().sqrt() * unit,
        (errors.abs() <= half_widths).double().mean(),
        2 * half_widths.mean() * unit,
    )
    return {name: value.item() for name, value in zip(SCORES, values, strict=True)}
