"""The PAC-Bayes-quadratic bound, which serves as a training objective."""

import math

from torch import Tensor


def quadratic_bound(risk: Tensor, kl: Tensor, rows: int, delta: float) -> Tensor:
    """Return f_quad = (sqrt(risk + b) + sqrt(b))^2, with b = (kl + ln(2 sqrt(rows) / delta)) / (2 rows).

    `risk` is the mean of a loss in [0, 1] over the rows (Pérez-Ortiz et al., 2021).
    """
    budget = (kl + math.log(2 * math.sqrt(rows) / delta)) / (2 * rows)
    return ((risk + budget).sqrt() + budget.sqrt()).square()
