"""Inducing points: choosing them, and the Nystrom features that they give."""

import torch
from torch import Tensor

from boundlab.bounds.gp.cholesky import jittered_cholesky
from boundlab.models.gp.prior import Prior

# Relative to the kernel's variance, so that it means the same at any output scale.
_JITTER = 1e-10


@torch.no_grad()
def greedy_inducing_points(prior: Prior, x: Tensor, count: int) -> Tensor:
    """Pick rows one by one, each with the largest variance given those before (a pivoted Cholesky).

    Fewer than `count` come back when the rest would add nothing, as with repeated rows.
    """
    remaining = prior.variances(x).clone()
    negligible = 10 * _JITTER * remaining.max()
    factor = x.new_zeros(min(count, len(x)), len(x))
    chosen: list[int] = []
    for step in range(len(factor)):
        pivot = int(remaining.argmax())
        if chosen and not remaining[pivot] > negligible:
            break
        column = prior.covariance(x[pivot : pivot + 1], x)[0] - factor[:step, pivot] @ factor[:step]
        factor[step] = column / remaining[pivot].sqrt()
        remaining -= factor[step].square()
        remaining[pivot] = 0
        chosen.append(pivot)
    return x[chosen]


class Features:
    """The map x -> F = k(x, Z) L^-T, with LL' = k(Z, Z) + jitter I."""

    def __init__(self, prior: Prior, points: Tensor) -> None:
        self._prior, self._points = prior, points
        covariance = prior.covariance(points, points)
        # Q <= K survives rounding only if the jitter outweighs the error in the kernel's entries.
        jitter = torch.maximum(_JITTER * covariance.diagonal().mean(), 10 * prior.entry_errors(points).max())
        self._factor = jittered_cholesky(covariance, jitter + 1e-100)

    def __call__(self, x: Tensor) -> Tensor:
        cross = self._prior.covariance(x, self._points)
        return torch.linalg.solve_triangular(self._factor, cross.T, upper=False).T
