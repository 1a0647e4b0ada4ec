"""The PAC-Bayes-quadratic bound, which serves as a training objective."""

import math

from torch import Tensor


def quadratic_bound(risk: Tensor, kl: Tensor, rows: int, delta: float) -> Tensor:
    """Return f_quad = (sqrt(risk + b) + sqrt(b))^2, with b = (kl + ln(2 sqrt(rows) / delta)) / (2 rows).

    `risk` is the mean of a loss in [0, 1] over the rows (Pérez-Ortiz et al., 2021).
    """
    budget = (kl + _confidence_term(rows, delta)) / (2 * rows)
    return ((risk + budget).sqrt() + budget.sqrt()).square()


def quadratic_tangent(risk: float, kl: float, rows: int, delta: float) -> tuple[float, float, float]:
    """Return f_quad, and its derivatives in the risk and in the KL."""
    budget = (kl + _confidence_term(rows, delta)) / (2 * rows)
    outer, inner = math.sqrt(risk + budget), math.sqrt(budget)
    root = outer + inner
    return root * root, root / outer, (root / outer + root / inner) / (2 * rows)


def _confidence_term(rows: int, delta: float) -> float:
    return math.log(2 * math.sqrt(rows) / delta)
