"""Refining predictions until the exact GP's are bracketed as narrowly as is asked."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from boundlab.bounds.gp import quadratic
from boundlab.bounds.gp.conjugate_gradients import Solution, Tolerance, conjugate_gradients
from boundlab.bounds.gp.likelihood import rounding_errors
from boundlab.bounds.gp.prediction import Estimate, bracket
from boundlab.models.gp.factor import Factor
from boundlab.models.gp.lower_bound import NeighbourBound
from boundlab.models.gp.methods import method_for
from boundlab.models.gp.objective import Problem
from boundlab.models.gp.posterior import ConditionedVariance, ExactVariance, Posterior
from boundlab.models.gp.terms import Terms

_USUAL_STEPS = 10
_TOGETHER = 240  # new rows that share each pass over K
_AIM = 0.8  # of the tolerance; the rest is for rounding


class Brackets:
    """Solves by a Cholesky factor where that is cheaper and fits the memory, and by CG otherwise."""

    def __init__(self, problem: Problem, posterior: Posterior, tolerance: float, max_steps: int) -> None:
        self._problem, self._posterior = problem, posterior
        self._aim, self._max_steps = _AIM * min(tolerance, 1), max_steps
        self._e = problem.y - problem.prior.mean.detach()

    @torch.no_grad()
    def __call__(self, points: Tensor) -> Tensor:
        """Return `bracket`'s four columns, for the standardised target."""
        prior, x = self._problem.prior, self._problem.x
        halving, ends = self._halving(len(points)), points.new_empty(len(points), 4)
        # Rows go with those that lie about as far out, or one wild row would cost all of them their digits.
        remoteness = (points.abs().amax(1) / x.abs().max().clamp_min(1)).clamp_min(1).log2().floor()
        for level in remoteness.unique():
            places = (remoteness == level).nonzero()[:, 0]
            share = self._rounding(torch.cat([x, points[places]]))
            for part in places.split(_TOGETHER):
                rows = points[part]
                k, c = prior.covariance(rows, x).T, prior.variances(rows) + prior.noise
                found = self._refined(rows, k, c) if halving is None else self._solved(halving, k, c)
                ends[part] = bracket(found, c, prior.noise, self._e, share)
        ends[:, :2] += prior.mean
        return ends

    def _rounding(self, rows: Tensor) -> Tensor:
        """Return the share by which rounding may move these rows' covariance, standardising included."""
        prior = self._problem.prior
        errors = rounding_errors(prior.variances(rows) + prior.noise, prior.entry_errors(rows))
        return (1 + errors.max() / prior.noise) * (1 + prior.displacement(rows)) ** 2 - 1

    def _halving(self, count: int) -> Callable[[Tensor], Tensor] | None:
        """Return what takes rows k' to k'L'^-1, where K = LL'."""
        problem, n, variance = self._problem, len(self._problem.x), self._posterior.variance
        if isinstance(variance, ExactVariance):
            return lambda rows: torch.linalg.solve_triangular(variance.factor, rows.T, upper=False).T
        # A factor costs as much as n / 6 products of K with a vector.
        cheaper = method_for("auto", n) == "exact" or n / 6 < _USUAL_STEPS * count
        if cheaper and n * n / 2 <= problem.budget.kept:
            with suppress(torch.linalg.LinAlgError):  # CG needs no factor, and its bracket is as true.
                return Factor(problem.prior, problem.x).halves
        return None

    def _solved(self, halving: Callable[[Tensor], Tensor], k: Tensor, c: Tensor) -> Estimate:
        halves = halving(torch.cat([self._e[None], k.T]))
        e, rows = halves[0], halves[1:]
        return Estimate(rows @ e, c - rows.square().sum(1), 0.0, 0.0, e.square().sum())

    def _refined(self, rows: Tensor, k: Tensor, c: Tensor) -> Estimate:
        q, e, mean, variance = self._terms.q, self._e, self._mean, self._posterior.variance

        def tolerance(w: Tensor, product: Tensor) -> Tensor:
            """Return the s'Q^-1 s / 2 at which both brackets are narrow enough."""
            upper = c - quadratic.lower(k, w, product)
            return upper * (1 - (1 + self._aim) ** -2) / 2

        start = variance.weights(rows, k.T) if isinstance(variance, ConditionedVariance) else None
        found = self._solve(k.contiguous(), tolerance, start)
        return Estimate(
            mean.v @ k + (e - mean.product) @ found.v,
            c - quadratic.lower(k, found.v, found.product),
            2 * found.slack,
            2 * mean.slack,
            quadratic.cglb(q, e, mean.v, mean.product),
        )

    @cached_property
    def _terms(self) -> Terms:
        witness = self._problem.witness if "neighbours" in self._problem.witness else {}
        return NeighbourBound(replace(self._problem, witness=witness)).terms()

    @cached_property
    def _mean(self) -> Solution:
        """Solve for v so closely that a mean's bracket is narrow enough whenever its deviation's is."""
        return self._solve(self._e, self._aim / 24, self._posterior.v)

    def _solve(self, targets: Tensor, tolerance: Tolerance, start: Tensor | None) -> Solution:
        terms = self._terms
        return conjugate_gradients(
            terms.matrix.multiply,
            targets,
            terms.q,
            tolerance=tolerance,
            max_steps=self._max_steps,
            start=start,
            precondition=terms.neighbours.of_residual.preconditioner(terms.q.features),
        )
