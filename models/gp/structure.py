"""Sums and products of Matern 3/2, RBF, linear and periodic kernels, with a bound on their rounding."""

import math
from functools import reduce
from operator import add, mul
from typing import Any, Self

import torch
from gpytorch import kernels
from torch import Tensor

from boundlab.models.gp.matern import matern32, matern32_error, rbf

_EPS = torch.finfo(torch.float64).eps


def terms_of(kernel: Any) -> list[Any]:
    """Return the terms of a sum, or the kernel alone."""
    return list(kernel.kernels) if type(kernel) is kernels.AdditiveKernel else [kernel]


class Structure:
    """A kernel as a sum of terms. Each is a scale times a product of factors."""

    def __init__(self, terms: list[tuple[Any, list[Any]]]) -> None:
        self._terms = terms

    @classmethod
    def of(cls, kernel: Any) -> Self | None:
        """Take a kernel apart, if it is of that form."""
        terms = []
        for term in terms_of(kernel):
            if type(term) is not kernels.ScaleKernel:
                return None
            base = term.base_kernel
            terms.append((term, list(base.kernels) if type(base) is kernels.ProductKernel else [base]))
        return cls(terms) if all(_is_known(factor) for _, factors in terms for factor in factors) else None

    def covariance(self, a: Tensor, b: Tensor, tolerance: float) -> Tensor:
        """Return k(a_i, b_j)."""
        return reduce(
            add,
            (
                term.outputscale * reduce(mul, (_values(f, a, b, tolerance) for f in factors))
                for term, factors in self._terms
            ),
        )

    def variances(self, x: Tensor) -> Tensor:
        """Return k(x_i, x_i)."""
        return reduce(add, (term.outputscale * _variances(factors, x) for term, factors in self._terms))

    def entry_errors(self, x: Tensor, tolerance: float) -> Tensor:
        """Bound the rounding error of any entry. A factor's error is a share of its largest value."""
        return reduce(
            add,
            (
                term.outputscale * _peak(factors, x) * reduce(add, (_error(f, x, tolerance) for f in factors))
                for term, factors in self._terms
            ),
        )

    def displacement(self, x: Tensor) -> Tensor:
        """Bound how far two roundings of each input move K's square root."""
        return reduce(
            add,
            (
                _EPS * (term.outputscale * _peak(factors, x)).sqrt() * _speed(factor, x)
                for term, factors in self._terms
                for factor in factors
            ),
        )


def _is_known(factor: Any) -> bool:
    if type(factor) is kernels.PeriodicKernel:
        return factor.active_dims is not None and len(factor.active_dims) == 1
    return type(factor) in (kernels.LinearKernel, kernels.RBFKernel) or (
        type(factor) is kernels.MaternKernel and factor.nu == 1.5
    )


def _own(factor: Any, x: Tensor) -> Tensor:
    return x if factor.active_dims is None else x.index_select(-1, factor.active_dims)


def _values(factor: Any, a: Tensor, b: Tensor, tolerance: float) -> Tensor:
    a, b = _own(factor, a), _own(factor, b)
    if type(factor) is kernels.LinearKernel:
        return (a * factor.variance) @ b.mT
    if type(factor) is kernels.PeriodicKernel:
        return (
            ((a - b.mT) * (math.pi / factor.period_length)).sin().square() * (-2 / factor.lengthscale)
        ).exp()
    return (rbf if type(factor) is kernels.RBFKernel else matern32)(
        a, b, factor.lengthscale, a.new_ones(()), tolerance
    )


def _variances(factors: list[Any], x: Tensor) -> Tensor:
    linear = [(_own(f, x).square() * f.variance).sum(-1) for f in factors if type(f) is kernels.LinearKernel]
    return reduce(mul, linear, x.new_ones(len(x)))


def _peak(factors: list[Any], x: Tensor) -> Tensor:
    return reduce(mul, (_variances([factor], x).max() for factor in factors))


def _error(factor: Any, x: Tensor, tolerance: float) -> Tensor:
    x = _own(factor, x)
    if type(factor) is kernels.LinearKernel:
        return x.new_tensor((x.shape[1] + 6) * _EPS)
    if (
        type(factor) is kernels.PeriodicKernel
    ):  # The angle errs by 2 eps of itself, and the slope is at most 2 / root.
        angle = math.pi * (x.max() - x.min()) / factor.period_length
        return _EPS * (8 + 4 * angle / factor.lengthscale.sqrt()).sum()
    return 2 * matern32_error(x, factor.lengthscale, x.new_ones(()), tolerance) + 4 * _EPS


def _speed(factor: Any, x: Tensor) -> Tensor:
    """Return how fast the factor's features move, for their length, as the inputs are scaled."""
    if type(factor) is kernels.LinearKernel:
        return x.new_tensor(math.sqrt(len(x)))
    if type(factor) is kernels.PeriodicKernel:
        return (_own(factor, x) * (2 * math.pi / factor.period_length / factor.lengthscale.sqrt())).norm()
    return math.sqrt(3) * (_own(factor, x) / factor.lengthscale).norm()
