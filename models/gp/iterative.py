"""The iterative GP (Gardner et al., 2018): GPyTorch's batched CG and Lanczos, over blockwise products.

Its objective is a random ESTIMATE of the LML, on either side of it. The bracket of such a fit is CGLB's.
"""

import math
import warnings
from dataclasses import replace

import torch
from linear_operator.utils import StochasticLQ, linear_cg
from linear_operator.utils.lanczos import lanczos_tridiag, lanczos_tridiag_to_diag
from linear_operator.utils.warnings import NumericalWarning
from torch import Tensor

from boundlab.bounds.gp.likelihood import log_marginal_likelihood
from boundlab.models.gp.blockwise import inner
from boundlab.models.gp.inducing import greedy_inducing_points
from boundlab.models.gp.lower_bound import ConjugateGradientBound
from boundlab.models.gp.objective import Conclusion, Objective, Problem
from boundlab.models.gp.posterior import ConditionedVariance
from boundlab.models.gp.terms import Terms

# GPyTorch's own defaults: probe vectors, Lanczos steps for ln|K|, and the rank of the predictive variance.
_PROBES, _QUADRATURE_STEPS, _VARIANCE_RANK = 10, 20, 100
# On the relative residual. GPyTorch's default of 1 in training is known to bias the hyperparameters.
_TOLERANCE = 0.01


class IterativeEstimate(Objective):
    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem)
        self._seed = seed
        self._generator = torch.Generator().manual_seed(seed)

    def __call__(self) -> Tensor:
        estimate, steps = self._estimate(self._terms(), self._generator)
        self.cg_steps += steps
        return estimate

    @torch.no_grad()
    def conclude(self) -> Conclusion:
        problem, generator = self.problem, torch.Generator().manual_seed(self._seed)
        bracket = ConjugateGradientBound(problem, "cglb").conclude()
        terms, n = self._terms(), len(problem.x)
        basis = torch.eye(n, min(n, _VARIANCE_RANK)).to(problem.x)
        if "basis" in problem.witness:  # Any basis serves, and Lanczos finds another after any rounding.
            basis = problem.witness["basis"]
        elif n > _VARIANCE_RANK:
            start = self._normal(generator, n, 1)
            basis, _ = lanczos_tridiag(
                terms.matrix.multiply, _VARIANCE_RANK, start.dtype, start.device, (n, n), init_vecs=start
            )
            # Lanczos breaks down, with NaN, when K has too few distinct eigenvalues.
            basis = torch.linalg.qr(basis.reshape(n, -1).nan_to_num(0, 0, 0)).Q
        product = terms.matrix.multiply(basis)
        variance = ConditionedVariance(problem.prior, problem.x, basis, product, 0, problem.budget)
        estimate = math.nan if problem.witness else self._estimate(terms, generator)[0].item()
        witness = {name: tensor for name, tensor in bracket.witness.items() if name != "factor"}
        posterior = replace(bracket.posterior, variance=variance)
        return replace(bracket, posterior=posterior, witness=witness | variance.tensors, estimate=estimate)

    def _terms(self) -> Terms:
        """Greedy inducing points make Q the pivoted-Cholesky preconditioner that GPyTorch uses."""
        problem = self.problem
        with torch.no_grad():
            points = greedy_inducing_points(problem.prior, problem.x, problem.settings.n_inducing)
            return Terms(problem, points)

    def _estimate(self, terms: Terms, generator: torch.Generator) -> tuple[Tensor, int]:
        q, e, n = terms.q, self.problem.y - self.problem.prior.mean, len(terms.e)
        products = 0

        def multiply(vectors: Tensor) -> Tensor:
            nonlocal products
            products += 1
            return terms.matrix.multiply(vectors)

        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore", NumericalWarning)  # The cap on CG steps is the user's choice.
            probes = q.features @ self._normal(generator, q.features.shape[1], _PROBES)
            probes += q.noise.sqrt() * self._normal(generator, n, _PROBES)
            if not probes.isfinite().all():
                raise torch.linalg.LinAlgError("the kernel is not finite")
            # linear_cg records no Lanczos coefficient in its last step, so it needs two.
            steps = max(2, self.problem.settings.max_cg_steps)
            solves, tridiagonals = linear_cg(
                multiply,
                torch.cat([probes, e[:, None]], dim=1),
                n_tridiag=_PROBES,
                tolerance=_TOLERANCE,
                eps=1e-30,
                max_iter=steps,
                max_tridiag_iter=min(_QUADRATURE_STEPS, steps),
                preconditioner=q.solve,
            )
            spectrum = lanczos_tridiag_to_diag(tridiagonals)
            (ratio,) = StochasticLQ().to_dense((n, n), *spectrum, [torch.log])
            v = solves[:, -1]
            estimate = log_marginal_likelihood(n, q.logdet() + ratio, e @ v)
            # With z ~ N(0, Q), d ln|K| = E[(K^-1 z)' dK Q^-1 z]; and d(e'K^-1 e) = 2 v'de - v'dK v.
            right = torch.cat([q.solve(probes) / _PROBES, -v[:, None]], dim=1)
        change = inner(solves, terms.matrix.differentiable(right, torch.zeros_like(right))) + 2 * e @ v
        return estimate - (change - change.detach()) / 2, products - 1

    def _normal(self, generator: torch.Generator, *shape: int) -> Tensor:
        """Draw on the CPU, so that a seed means the same on every device."""
        return torch.randn(shape, generator=generator, dtype=torch.float64).to(self.problem.x.device)
