"""The PAC-Bayes-quadratic bound, which serves as a training objective."""

import math
from typing import TypeVar

from torch import Tensor

_Number = TypeVar("_Number", Tensor, float)


def quadratic_bound(risk: Tensor, kl: Tensor, rows: int, delta: float) -> Tensor:
    """Return f_quad = (sqrt(risk + b) + sqrt(b))^2, with b = (kl + ln(2 sqrt(rows) / delta)) / (2 rows).

    `risk` is the mean of a loss in [0, 1] over the rows (Pérez-Ortiz et al., 2021).
    """
    budget = _budget(kl, rows, delta)
    return ((risk + budget).sqrt() + budget.sqrt()).square()


def quadratic_tangent(risk: float, kl: float, rows: int, delta: float) -> tuple[float, float, float]:
    """Return f_quad, and its derivatives in the risk and in the KL."""
    budget = _budget(kl, rows, delta)
    outer, inner = math.sqrt(risk + budget), math.sqrt(budget)
    root = outer + inner
    return root * root, root / outer, (root / outer + root / inner) / (2 * rows)


def _budget(kl: _Number, rows: int, delta: float) -> _Number:
    return (kl + math.log(2 * math.sqrt(rows) / delta)) / (2 * rows)
