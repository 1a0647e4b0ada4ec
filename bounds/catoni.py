"""Catoni's PAC-Bayes bound, for a loss in [0, 1]."""

import math

_MARGIN = 1e-13  # relative; far above the rounding of the few operations below


def catoni_bound(q: float, budget: float, constant: float) -> float:
    """Return (1 - exp(-constant q - budget)) / (1 - exp(-constant)), at most 1.

    With budget = (KL + ln(1 / delta)) / rows it bounds the risk, for one constant fixed before the rows are
    seen (Catoni, 2007, theorem 1.2.1). Its least value over the constants is `kl_inverse(q, budget)`.
    """
    return min(1.0, math.expm1(-constant * q - budget) / math.expm1(-constant) * (1 + _MARGIN))
