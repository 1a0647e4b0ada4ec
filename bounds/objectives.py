"""PAC-Bayes bounds as training objectives: f(loss, kl, n, delta), for a mean loss in [0, 1] on n rows."""

import math

from torch import Tensor

from boundlab.bounds.kl import kl_inverse

_EDGE = 1e-9  # the kl inversion's slope is infinite at 0 and 1


def classic(loss: Tensor, kl: Tensor, n: int, delta: float) -> Tensor:
    """Return McAllester's bound."""
    return loss + (_complexity(kl, n, delta) / 2).sqrt()


def with_lambda(loss: Tensor, kl: Tensor, n: int, delta: float, rate: float = 1.0) -> Tensor:
    """Return the bound of Thiemann et al. (2017), for a lambda in (0, 2). At the best one it is f_quad."""
    return (loss + _complexity(kl, n, delta) / rate) / (1 - rate / 2)


def inverted_kl(loss: Tensor, kl: Tensor, n: int, delta: float) -> Tensor:
    """Return the PAC-Bayes-kl bound of one run, with its gradient from the implicit function theorem."""
    budget = _complexity(kl, n, delta)
    if not (loss + budget).isfinite():
        return loss + budget
    q = min(max(loss.item(), _EDGE), 1 - 2 * _EDGE)
    p = min(kl_inverse(q, budget.item()), 1 - _EDGE)
    at_budget = p * (1 - p) / (p - q)
    at_loss = math.log(p * (1 - q) / (q * (1 - p))) * at_budget
    return p + at_loss * (loss - loss.detach()) + at_budget * (budget - budget.detach())


def _complexity(kl: Tensor, n: int, delta: float) -> Tensor:
    return (kl + math.log(2 * math.sqrt(n) / delta)) / n
