"""The log marginal likelihood (LML) from its two terms, and how far rounding may have moved it."""

import math

import torch
from torch import Tensor


def log_marginal_likelihood(n: int, logdet: Tensor, quadratic: Tensor) -> Tensor:
    """Return -(n ln(2 pi) + ln|K| + e'K^-1 e) / 2.

    Upper bounds on the two terms give a lower bound on the LML, and lower bounds an upper bound.
    """
    return -(n * math.log(2 * math.pi) + logdet + quadratic) / 2


def rounding_allowance(
    prior_variances: Tensor, noise: Tensor, solution: Tensor, entry_errors: Tensor | float = 0.0
) -> Tensor:
    """Return the nats by which to widen a computed bound: sum_i d_i (1 / noise + solution_i^2).

    Rounding acts like a change E to K, which moves the LML by (v'Ev - tr(K^-1 E)) / 2 to first order, with
    v the solution of Kv = e. d_i is the size of that change in row i: the errors of the kernel's entries,
    and those of sums of n terms, which grow like sqrt(n). This is an error model, not interval arithmetic.
    """
    variances = prior_variances + noise
    sensitivity = 1 / noise + solution.square()
    own_digits = _summation(variances) * (noise.log().abs() + variances.log().abs()).sum()
    return (rounding_errors(variances, entry_errors) * sensitivity).sum() + own_digits


def rounding_errors(variances: Tensor, entry_errors: Tensor | float) -> Tensor:
    """Return each d_i of `rounding_allowance`, for rows with these variances, noise included."""
    return _summation(variances) * variances + 8 * entry_errors


def _summation(terms: Tensor) -> float:
    return (16 + math.sqrt(len(terms))) * torch.finfo(terms.dtype).eps
