"""The lower bounds as objectives: each pairs a bound on ln|K| with a bound on the quadratic term."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from boundlab.bounds.gp import quadratic
from boundlab.bounds.gp.conditionals import NeighbourSets
from boundlab.bounds.gp.conjugate_gradients import Solution, conjugate_gradients
from boundlab.bounds.gp.likelihood import log_marginal_likelihood
from boundlab.models.gp.inducing import greedy_inducing_points
from boundlab.models.gp.neighbours import choose_neighbours
from boundlab.models.gp.objective import Conclusion, Objective, Problem
from boundlab.models.gp.posterior import ConditionedVariance, Posterior, SparseVariance
from boundlab.models.gp.settings import neighbours_at_test
from boundlab.models.gp.terms import Terms

_FINAL_TOLERANCE = 1e-3  # nats
_LARGE_TOLERANCE = 5e-3  # nats a row, about what the bound on ln|K| loses at best
# SGPR needs products with K only for the upper end of its bracket, so it takes few.
_BRACKET_STEPS = 10


class SparseBound(Objective):
    """SGPR and O-SGPR: the named bound on ln|K|, with e'Q^-1 e. The inducing points are optimised."""

    def __init__(self, problem: Problem, logdet: str) -> None:
        super().__init__(problem)
        self._logdet = logdet
        self.points = problem.witness["points"] if problem.witness else self._choose_points()
        self.sets: NeighbourSets | None = None
        self._v = problem.witness.get("v")
        self._final_tolerance = _LARGE_TOLERANCE * len(problem.x) if problem.is_sampled else _FINAL_TOLERANCE

    def parameters(self) -> list[Tensor]:
        return [*super().parameters(), self.points.requires_grad_()]

    def terms(self) -> Terms:
        return Terms(self.problem, self.points, self.sets)

    def __call__(self) -> Tensor:
        terms = self.terms()
        return self._lower(terms, terms.logdet(self._logdet), None)

    @torch.no_grad()
    def conclude(self) -> Conclusion:
        terms = self.terms()
        solution = self._solve(terms, self._final_tolerance, _BRACKET_STEPS)
        lower = self._lower(terms, terms.logdet(self._logdet), None)
        return self._conclusion(terms, lower, solution, None, terms.e)

    def _conclusion(
        self, terms: Terms, lower: Tensor, solution: Solution, v: Tensor | None, residual: Tensor
    ) -> Conclusion:
        problem, weights, variance = self.problem, terms.q.weights(residual), self._variance(terms)
        posterior = Posterior(
            problem.prior, problem.x, problem.budget, v, (terms.features, weights), variance
        )
        witness = {"points": self.points, "v": solution.v, "weights": weights, **variance.tensors}
        if self.sets:
            witness["neighbours"] = self.sets.rows.where(self.sets.used, -1)[:, :-1].int()
        bound = quadratic.lower(terms.e, solution.v, solution.product)
        allowance = problem.allowance(solution.v, bound)
        upper = log_marginal_likelihood(len(terms.e), terms.q.logdet(), bound) + allowance
        return Conclusion(lower.item(), upper.item(), posterior, allowance.item(), witness)

    def _choose_points(self) -> Tensor:
        return greedy_inducing_points(self.problem.prior, self.problem.x, self.problem.settings.n_inducing)

    @torch.no_grad()
    def _solve(self, terms: Terms, tolerance: float, most_steps: float = math.inf) -> Solution:
        precondition, late = self._preconditioner(terms), self.problem.late
        return conjugate_gradients(
            terms.matrix.multiply,
            terms.e,
            terms.q,
            tolerance=tolerance,
            max_steps=int(min(most_steps, self.problem.settings.max_cg_steps)),
            start=self._v,
            # With no direction left to search, the solve ends as it stands.
            precondition=lambda residual: torch.zeros_like(residual) if late() else precondition(residual),
            roughly=terms.matrix.rough() if self.problem.is_sampled else None,
        )

    def _preconditioner(self, terms: Terms) -> Callable[[Tensor], Tensor]:
        return terms.q.solve

    def _variance(self, terms: Terms) -> SparseVariance | ConditionedVariance:
        return SparseVariance(terms.features, terms.q.factor)

    def _lower(self, terms: Terms, logdet: Tensor, solution: Solution | None) -> Tensor:
        q, e = terms.q, terms.e
        bound, v, residual = quadratic.sgpr(q, e), torch.zeros_like(e), e
        if solution is not None:
            product = terms.matrix.differentiable(solution.v, solution.product)
            # CG that was cut short can leave a v that is worse than none.
            if (with_v := quadratic.cglb(q, e, solution.v, product)) < bound:
                bound, v, residual = with_v, solution.v, e - product
        with torch.no_grad():
            exposure = torch.hypot(v, q.solve(residual))
        return log_marginal_likelihood(len(e), logdet, bound) - self.problem.allowance(
            exposure, bound.detach()
        )


class ConjugateGradientBound(SparseBound):
    """CGLB and CGLB-expensive: the quadratic term goes through a v that CG finds, from the last call's v."""

    _default_tolerance = 1.0

    def __call__(self) -> Tensor:
        terms, tolerance = self.terms(), self.problem.settings.cg_tolerance
        solution = self._solve(terms, self._default_tolerance if tolerance is None else tolerance)
        self.cg_steps += solution.steps
        self._v = solution.v if self.problem.settings.cg_warm_start else None
        return self._lower(terms, self._training_logdet(terms), solution)

    @torch.no_grad()
    def conclude(self) -> Conclusion:
        terms = self.terms()
        solution = self._solve(terms, self._final_tolerance)
        lower = self._lower(terms, terms.logdet(self._logdet), solution)
        conclusion = self._conclusion(terms, lower, solution, solution.v, terms.e - solution.product)
        return replace(conclusion, cg_slack=solution.slack.item() - self._final_tolerance)

    def _training_logdet(self, terms: Terms) -> Tensor:
        return terms.logdet(self._logdet)


class NeighbourBound(ConjugateGradientBound):
    """The smallest neighbour bound on ln|K|, with CGLB's quadratic bound.

    Training leaves out the projected one, which costs O(n^2 M); the bracket has all three.
    Inducing points and neighbour sets stay fixed while L-BFGS runs, and are picked afresh between rounds.
    """

    # Its preconditioner makes accuracy cheap, and a smoother objective saves whole evaluations.
    _default_tolerance = 0.01

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, "neighbour")
        self.sets = (
            NeighbourSets(problem.witness["neighbours"].long()) if problem.witness else self._choose_sets()
        )

    def parameters(self) -> list[Tensor]:
        return Objective.parameters(self)

    @torch.no_grad()
    def refresh(self, worthwhile: float) -> bool:
        problem = self.problem
        points, sets = self._choose_points(), self._choose_sets()
        gain = (self._training_logdet(self.terms()) - self._training_logdet(Terms(problem, points, sets))) / 2
        if gain > 0:
            self.points, self.sets = points, sets
        return bool(gain > worthwhile)

    @torch.no_grad()
    def rescale(self, least_noise: float) -> None:
        """Shrink K by the factor s that suits the bound best. On a smooth target the warm-up leaves it large.

        With v / s, the bound on ln|K| gains n ln s and the quadratic term is divided by s. A solve that was
        cut short overstates s, so one above 1 is not trusted.
        """
        terms, prior = self.terms(), self.problem.prior
        solution = self._solve(terms, self._final_tolerance)
        with_v = quadratic.cglb(terms.q, terms.e, solution.v, solution.product)
        best = torch.fmin(with_v, quadratic.sgpr(terms.q, terms.e)).item() / len(terms.e)
        factor = max(best, least_noise / prior.noise.item())
        self._v = solution.v / factor if factor < 1 and prior.multiply(factor) else solution.v

    def _choose_sets(self) -> NeighbourSets:
        problem = self.problem
        return choose_neighbours(problem.prior, problem.x, problem.settings.n_neighbours, problem.budget)

    def _training_logdet(self, terms: Terms) -> Tensor:
        return terms.neighbours.tightest()

    def _preconditioner(self, terms: Terms) -> Callable[[Tensor], Tensor]:
        return terms.neighbours.of_residual.preconditioner(terms.q.features)

    def _variance(self, terms: Terms) -> ConditionedVariance:
        # R^-1 F spans all that y says about the inducing values.
        problem, (basis, product) = self.problem, terms.projection
        neighbours = neighbours_at_test(problem.settings)
        return ConditionedVariance(problem.prior, problem.x, basis, product, neighbours, problem.budget)
