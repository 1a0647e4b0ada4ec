"""The terms of the bounds at one setting of the parameters. Each is computed when first asked for."""

from functools import cached_property

import torch
from torch import Tensor

from boundlab.bounds.gp import logdet
from boundlab.bounds.gp.conditionals import NeighbourSets
from boundlab.bounds.gp.nystrom import Nystrom
from boundlab.models.gp.blockwise import KernelMatrix
from boundlab.models.gp.inducing import Features
from boundlab.models.gp.objective import Problem
from boundlab.models.gp.vecchia import NeighbourBounds

LOGDET_BOUNDS = (
    "sgpr",
    "osgpr",
    "cglb",
    "cglb-expensive",
    "pointwise",
    "neighbour-plain",
    "neighbour-inducing",
    "neighbour-projected",
    "neighbour",
)


class Terms:
    def __init__(self, problem: Problem, points: Tensor, sets: NeighbourSets | None = None) -> None:
        self._problem, self._sets = problem, sets
        prior, x = problem.prior, problem.x
        self.e = problem.y - prior.mean
        self.features = Features(prior, points)
        self.q = Nystrom(self.features(x), prior.noise)
        self.matrix = KernelMatrix(prior, x, problem.budget)

    def logdet(self, name: str) -> Tensor:
        """Return the upper bound on ln|K| with that name, from LOGDET_BOUNDS."""
        q = self.q
        return {
            "sgpr": lambda: logdet.sgpr(q, self._missed),
            "osgpr": lambda: logdet.osgpr(q, self._excess),
            "cglb": lambda: logdet.cglb(q, self._missed),
            "cglb-expensive": lambda: logdet.cglb_expensive(q, self._excess),
            "pointwise": lambda: logdet.pointwise(q, self._missed),
            "neighbour-plain": lambda: self.neighbours.plain(),
            "neighbour-inducing": lambda: self.neighbours.with_inducing_points(),
            "neighbour-projected": self._projected,
            "neighbour": lambda: torch.fmin(self.neighbours.tightest(), self._projected()),
        }[name]()

    @cached_property
    def neighbours(self) -> NeighbourBounds:
        if self._sets is None:
            raise ValueError("the neighbour bounds need neighbour sets")
        problem = self._problem
        return NeighbourBounds(problem.prior, problem.x, self._sets, self.q, problem.budget)

    @cached_property
    def projection(self) -> tuple[Tensor, Tensor]:
        """Return a basis B of UU'F, which stands in for R^-1 F, and KB. Neither has a gradient."""
        basis = self.neighbours.of_residual.basis(self.q.features.detach())
        return basis, self.matrix.multiply(basis)

    def _projected(self) -> Tensor:
        if torch.is_grad_enabled():
            raise RuntimeError("the projected bound has no gradient: evaluate it under torch.no_grad()")
        return logdet.neighbour_projected(self.q, self.neighbours.of_residual.variances(), *self.projection)

    @cached_property
    def _missed(self) -> Tensor:
        return self.q.missed_variances(self._problem.prior.variances(self._problem.x))

    @cached_property
    def _excess(self) -> Tensor:
        directions = self.q.directions()
        fixed = directions.detach()
        product = self.matrix.multiply_noise_free(fixed)
        # d tr(C'KC) = tr(C' dK C) + 2 tr(dC' KC), which needs no second product with K.
        captured = ((2 * directions - fixed) * self.matrix.differentiable(fixed, product, noisy=False)).sum()
        return logdet.excess_trace(self.q, self._missed, directions, captured)
