"""Predictive means and variances. Each variance class says how much of k(x, x) the targets explain.

Its `covariance` is what they leave of the points' joint covariance, without the noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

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

    def covariance(self, prior: Prior, x: Tensor, points: Tensor) -> Tensor:
        known = torch.linalg.solve_triangular(self.factor, prior.covariance(points, x).T, upper=False)
        return prior.covariance(points, points) - known.T @ known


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

    def covariance(self, prior: Prior, x: Tensor, points: Tensor) -> Tensor:
        features = self.features(points).T
        unknown = torch.linalg.solve_triangular(self.factor, features, upper=False)
        return prior.covariance(points, points) - features.T @ features + unknown.T @ unknown


class _Conditioned(NamedTuple):
    """For each point: its covariance with the statistics, its nearest rows, and their targets' weights."""

    explained: Tensor
    shared: Tensor
    nearest: Tensor
    weights: Tensor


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
        return self._condition(points, cross).explained

    def weights(self, points: Tensor, cross: Tensor) -> Tensor:
        """Return, for each point, the column w for which w'y is its predictor."""
        found = self._condition(points, cross)
        return (self._on_summary(found) @ self._summary.T).scatter_add_(1, found.nearest, found.weights).T

    def covariance(self, prior: Prior, x: Tensor, points: Tensor) -> Tensor:
        """Return the covariance of those predictors' errors, which is never below the exact GP's.

        With Z taking each point's weighted neighbours from its value, J the covariance of both, and A the
        weights on the statistics, that is ZJZ' - AA'. Only the rows that are some point's neighbours enter.
        """
        strips = [points[strip] for strip in self._budget.strips(len(points), len(x))]
        parts = [self._condition(rows, prior.covariance(rows, x)) for rows in strips]
        found = _Conditioned(*map(torch.cat, zip(*parts, strict=True)))
        used, places = found.nearest.unique(return_inverse=True)
        rows, own = torch.cat([x[used], points]), torch.arange(len(points), device=x.device)[:, None]
        columns = torch.cat([places, len(used) + own], dim=1)
        entries = torch.stack([own.expand_as(columns), columns]).flatten(1)
        values = pad(-found.weights, (0, 1), value=1).ravel()
        z = torch.sparse_coo_tensor(entries, values, check_invariants=True).coalesce()
        on_summary = self._on_summary(found)
        total = -on_summary @ on_summary.T
        for strip in self._budget.strips(len(rows), len(rows)):
            block = prior.covariance(rows, rows[strip])
            block[strip.start : len(used)].diagonal().add_(prior.noise + self._jitter)
            total.addmm_(z.narrow_copy(1, strip.start, block.shape[1]), (z @ block).T.contiguous())
        return total

    def _condition(self, points: Tensor, cross: Tensor) -> _Conditioned:
        shared = cross @ self._summary
        explained = shared.square().sum(1)
        nearest = self._prior.remoteness(points, self._x).topk(self._neighbours, largest=False).indices
        weights = cross.new_empty(nearest.shape)
        if self._neighbours:
            left = cross.gather(1, nearest) - (shared @ self._shared.T).gather(1, nearest)
            for chunk in self._budget.chunks(len(points), self._neighbours**2):
                blocks = self._prior.noisy_covariance(self._x[nearest[chunk]])
                subtract_features(blocks, self._shared, nearest[chunk], self._budget)
                factors = jittered_cholesky(blocks, self._jitter)
                gained = torch.linalg.solve_triangular(factors, left[chunk, :, None], upper=False)
                explained[chunk] += gained.square().sum((1, 2))
                weights[chunk] = torch.linalg.solve_triangular(factors.mT, gained, upper=True)[..., 0]
        return _Conditioned(explained, shared, nearest, weights)

    def _on_summary(self, found: _Conditioned) -> Tensor:
        if not self._neighbours:
            return found.shared
        return found.shared - embedding_bag(
            found.nearest, self._shared, per_sample_weights=found.weights, mode="sum"
        )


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
        for chunk in self.budget.strips(len(points), len(self.x)):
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

    @torch.no_grad()
    def covariance(self, points: Tensor) -> Tensor:
        """Return the joint covariance of the targets at `points`, each with its own noise."""
        latent = self.variance.covariance(self.prior, self.x, points)
        found = (latent + latent.T).div_(2)
        found.diagonal().clamp_min_(0).add_(self.prior.noise)
        return found
