"""The exact log marginal likelihood, by a Cholesky factor: O(n^3) time and O(n^2) memory."""

from collections.abc import Iterator

import torch
from torch import Tensor

from boundlab.bounds.gp.likelihood import log_marginal_likelihood
from boundlab.models.gp.blockwise import MemoryBudget, inner, with_gradient
from boundlab.models.gp.objective import Conclusion, Objective
from boundlab.models.gp.posterior import ExactVariance, Posterior
from boundlab.models.gp.prior import Prior


class Exact:
    """Holds L with LL' = K, and v = K^-1 e. No jitter is added, as that would be another model's LML."""

    def __init__(self, prior: Prior, x: Tensor, y: Tensor, budget: MemoryBudget) -> None:
        self._prior, self._x, self._y = prior, x, y
        self._sides = budget.sides(len(x))
        with torch.no_grad():
            matrix = x.new_zeros(len(x), len(x)).T  # Column-major, so that LAPACK can work in place.
            for i, rows in enumerate(self._sides):
                for columns in self._sides[: i + 1]:
                    matrix[rows, columns] = prior.covariance(x[rows], x[columns])
            matrix.diagonal().add_(prior.noise)
            self.factor = torch.linalg.cholesky(matrix, out=matrix)
            half = torch.linalg.solve_triangular(self.factor, (y - prior.mean)[:, None], upper=False)
            self.v = torch.linalg.solve_triangular(self.factor.T, half, upper=True)[:, 0]
            self.quadratic = half.square().sum()
            self.logdet = 2 * self.factor.diagonal().log().sum()

    def lml(self) -> Tensor:
        value = log_marginal_likelihood(len(self._x), self.logdet, self.quadratic)
        return with_gradient(value, self._prior, self._pullback)

    def _pullback(self, grad: Tensor) -> Iterator[Tensor]:
        """d LML = tr((vv' - K^-1) dK) / 2 + sum(v) d mean, a strip of K^-1 at a time."""
        prior, x, v = self._prior, self._x, self.v
        yield grad * v.sum() * prior.mean
        for columns in self._sides:
            # From its diagonal down, a strip of K^-1 depends only on the trailing part of L.
            start, width = columns.start, columns.stop - columns.start
            trailing = self.factor.T[start:, start:].contiguous().T
            strip = torch.eye(len(trailing), width, dtype=x.dtype, device=x.device)
            strip = torch.linalg.solve_triangular(trailing, strip, upper=False)
            strip = torch.linalg.solve_triangular(trailing.T, strip, upper=True)
            weights = grad * (torch.outer(v[start:], v[columns]) - strip)
            weights[:width] /= 2  # Only the blocks below the diagonal have a mirror image.
            yield prior.noise * weights.diagonal().sum()
            for part, rows in zip(weights.split(width), x[start:].split(width), strict=True):
                yield inner(part, prior.covariance(rows, x[columns]))


class ExactObjective(Objective):
    def __call__(self) -> Tensor:
        exact = self._exact()
        return exact.lml() - self.problem.allowance(exact.v, exact.quadratic)

    @torch.no_grad()
    def conclude(self) -> Conclusion:
        problem, exact = self.problem, self._exact()
        lml, allowance = exact.lml().item(), problem.allowance(exact.v, exact.quadratic).item()
        variance = ExactVariance(exact.factor)
        posterior = Posterior(problem.prior, problem.x, problem.budget, exact.v, None, variance)
        return Conclusion(lml - allowance, lml + allowance, posterior, allowance, exact=lml)

    def _exact(self) -> Exact:
        return Exact(self.problem.prior, self.problem.x, self.problem.y, self.problem.budget)
