"""Predictive means and variances. Each variance class says how much of k(x, x) the targets explain."""

from dataclasses import dataclass

import torch
from torch import Tensor

from boundlab.bounds.gp.cholesky import jittered_cholesky
from boundlab.models.gp.blockwise import MemoryBudget
from boundlab.models.gp.inducing import Features
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.vecchia import subtract_features

_JITTER = 1e-10


@dataclass(frozen=True)
class ExactVariance:
    """k*'K^-1 k*, from the Cholesky factor of K."""

    factor: Tensor

    def explained(self, points: Tensor, cross: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self.factor, cross.T, upper=False).square().sum(0)


@dataclass(frozen=True)
class SparseVariance:
    """SGPR's q*'Q^-1 q*, from the factor of I + F'F / noise. It may err on either side of the exact one."""

    features: Features
    factor: Tensor

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {"factor": self.factor}

    def explained(self, points: Tensor, cross: Tensor | None) -> Tensor:
        features = self.features(points).T
        unknown = torch.linalg.solve_triangular(self.factor, features, upper=False)
        return features.square().sum(0) - unknown.square().sum(0)


class ConditionedVariance:
    """What W'y and the targets of a point's nearest rows explain, for any W, given its product KW.

    They are functions of y, so they explain no more than y does: the variance left is at least the exact one.
    """

    def __init__(
        self, prior: Prior, x: Tensor, basis: Tensor, product: Tensor, neighbours: int, budget: MemoryBudget
    ) -> None:
        self._prior, self._x, self._budget = prior, x, budget
        self.tensors = {"basis": basis, "product": product}
        self._neighbours = min(neighbours, len(x))
        self._jitter = _JITTER * (prior.variances(x).max() + prior.noise) + 10 * prior.entry_errors(x).max()
        lengths = basis.norm(dim=0)
        basis, product = basis / lengths, product / lengths
        factor = jittered_cholesky(basis.T @ product, self._jitter)
        # The columns of `_summary` turn y into independent statistics, whose covariance with y is `_shared`.
        self._summary = torch.linalg.solve_triangular(factor, basis.T, upper=False).T
        self._shared = torch.linalg.solve_triangular(factor, product.T, upper=False).T.contiguous()

    def explained(self, points: Tensor, cross: Tensor) -> Tensor:
        shared = cross @ self._summary
        explained = shared.square().sum(1)
        if self._neighbours:
            nearest = self._prior.remoteness(points, self._x).topk(self._neighbours, largest=False).indices
            left = cross.gather(1, nearest) - (shared @ self._shared.T).gather(1, nearest)
            for chunk in self._budget.chunks(len(points), self._neighbours**2):
                blocks = self._prior.noisy_covariance(self._x[nearest[chunk]])
                subtract_features(blocks, self._shared, nearest[chunk], self._budget)
                factors = jittered_cholesky(blocks, self._jitter)
                gained = torch.linalg.solve_triangular(factors, left[chunk, :, None], upper=False)
                explained[chunk] += gained.square().sum((1, 2))
        return explained


@dataclass(frozen=True)
class Posterior:
    """The mean m + K*f v + Q*f Q^-1 r, with r = e - Kv, and a variance.

    `v` is None for SGPR's mean. `correction` holds the features and F'Q^-1 r, or None where r is taken as 0.
    """

    prior: Prior
    x: Tensor
    budget: MemoryBudget
    v: Tensor | None
    correction: tuple[Features, Tensor] | None
    variance: ExactVariance | SparseVariance | ConditionedVariance

    @torch.no_grad()
    def predict(self, points: Tensor, *, with_variance: bool) -> tuple[Tensor, Tensor]:
        """Return the targets' means and variances at `points`. The variances are NaN unless asked for."""
        means = self.prior.mean.expand(len(points)).clone()
        variances = torch.full_like(means, torch.nan)
        # Strips of a few blocks: thinner ones would make every triangular solve wait on memory.
        for chunk in self.budget.chunks(len(points), len(self.x) // 8 + 1):
            rows = points[chunk]
            cross = rows.new_empty(len(rows), 0)
            if self.v is not None:
                cross = self.prior.covariance(rows, self.x)
                means[chunk] += cross @ self.v
            if self.correction is not None:
                features, weights = self.correction
                means[chunk] += features(rows) @ weights
            if with_variance:
                latent = self.prior.variances(rows) - self.variance.explained(rows, cross)
                variances[chunk] = latent.clamp_min(0) + self.prior.noise
        return means, variances
