"""The lower bounds as objectives: each pairs a bound on ln|K| with a bound on the quadratic term."""

from collections.abc import Callable

import torch
from torch import Tensor

from bounds.gp import quadratic
from bounds.gp.conditionals import NeighbourSets
from bounds.gp.conjugate_gradients import Solution, conjugate_gradients
from bounds.gp.likelihood import log_marginal_likelihood
from models.gp.inducing import greedy_inducing_points
from models.gp.neighbours import choose_neighbours
from models.gp.objective import Conclusion, Objective, Problem
from models.gp.posterior import ConditionedVariance, Posterior, SparseVariance
from models.gp.terms import Terms

_FINAL_TOLERANCE = 1e-3
# SGPR needs products with K only for the upper end of its bracket, so it takes few.
_BRACKET_STEPS = 10
# A test point is conditioned once, not at every step, so it can afford more neighbours.
_TEST_NEIGHBOURS_PER_NEIGHBOUR = 4


class SparseBound(Objective):
    """SGPR and O-SGPR: the named bound on ln|K|, with e'Q^-1 e. The inducing points are optimised."""

    def __init__(self, problem: Problem, logdet: str) -> None:
        super().__init__(problem)
        self._logdet = logdet
        self.points = greedy_inducing_points(problem.prior, problem.x, problem.settings.n_inducing)
        self.sets: NeighbourSets | None = None

    def parameters(self) -> list[Tensor]:
        return [*super().parameters(), self.points.requires_grad_()]

    def terms(self) -> Terms:
        return Terms(self.problem, self.points, self.sets)

    def __call__(self) -> Tensor:
        terms = self.terms()
        return self._lower(terms, terms.logdet(self._logdet), None)

    @torch.no_grad()
    def conclude(self) -> Conclusion:
        problem, terms = self.problem, self.terms()
        steps = min(_BRACKET_STEPS, problem.settings.max_cg_steps)
        solution = conjugate_gradients(
            terms.matrix.multiply, terms.e, terms.q, tolerance=_FINAL_TOLERANCE, max_steps=steps
        )
        correction = (terms.features, terms.q.weights(terms.e))
        variance = SparseVariance(terms.features, terms.q.factor)
        posterior = Posterior(problem.prior, problem.x, problem.budget, None, correction, variance)
        lower = self._lower(terms, terms.logdet(self._logdet), None)
        return Conclusion(lower.item(), self._upper(terms, solution).item(), posterior)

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
        return log_marginal_likelihood(len(e), logdet, bound) - self.problem.allowance(exposure)

    def _upper(self, terms: Terms, solution: Solution) -> Tensor:
        bound = quadratic.lower(terms.e, solution.v, solution.product)
        lml = log_marginal_likelihood(len(terms.e), terms.q.logdet(), bound)
        return lml + self.problem.allowance(solution.v)


class ConjugateGradientBound(SparseBound):
    """CGLB and CGLB-expensive: the quadratic term goes through a v that CG finds, from the last call's v."""

    _default_tolerance = 1.0

    def __init__(self, problem: Problem, logdet: str) -> None:
        super().__init__(problem, logdet)
        self._v: Tensor | None = None

    def __call__(self) -> Tensor:
        terms, tolerance = self.terms(), self.problem.settings.cg_tolerance
        solution = self._solve(terms, self._default_tolerance if tolerance is None else tolerance)
        self.cg_steps += solution.steps
        self._v = solution.v if self.problem.settings.cg_warm_start else None
        return self._lower(terms, self._training_logdet(terms), solution)

    @torch.no_grad()
    def conclude(self) -> Conclusion:
        problem, terms = self.problem, self.terms()
        solution = self._solve(terms, _FINAL_TOLERANCE)
        lower = self._lower(terms, terms.logdet(self._logdet), solution)
        correction = (terms.features, terms.q.weights(terms.e - solution.product))
        variance = self._variance(terms)
        posterior = Posterior(problem.prior, problem.x, problem.budget, solution.v, correction, variance)
        upper = self._upper(terms, solution)
        return Conclusion(lower.item(), upper.item(), posterior, cg_slack=solution.slack)

    @torch.no_grad()
    def _solve(self, terms: Terms, tolerance: float) -> Solution:
        return conjugate_gradients(
            terms.matrix.multiply,
            terms.e,
            terms.q,
            tolerance=tolerance,
            max_steps=self.problem.settings.max_cg_steps,
            start=self._v,
            precondition=self._preconditioner(terms),
        )

    def _training_logdet(self, terms: Terms) -> Tensor:
        return terms.logdet(self._logdet)

    def _preconditioner(self, terms: Terms) -> Callable[[Tensor], Tensor]:
        return terms.q.solve

    def _variance(self, terms: Terms) -> SparseVariance | ConditionedVariance:
        return SparseVariance(terms.features, terms.q.factor)


class NeighbourBound(ConjugateGradientBound):
    """The smallest neighbour bound on ln|K|, with CGLB's quadratic bound.

    Training leaves out the projected one, which costs O(n^2 M); the bracket has all three.
    Inducing points and neighbour sets stay fixed while L-BFGS runs, and are picked afresh between rounds.
    """

    # Its preconditioner makes accuracy cheap, and a smoother objective saves whole evaluations.
    _default_tolerance = 0.01

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, "neighbour")
        self.sets = self._choose_sets()

    def parameters(self) -> list[Tensor]:
        return Objective.parameters(self)

    @torch.no_grad()
    def refresh(self, worthwhile: float) -> bool:
        problem = self.problem
        points = greedy_inducing_points(problem.prior, problem.x, problem.settings.n_inducing)
        sets = self._choose_sets()
        gain = (self._training_logdet(self.terms()) - self._training_logdet(Terms(problem, points, sets))) / 2
        if gain > 0:
            self.points, self.sets = points, sets
        return bool(gain > worthwhile)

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
        neighbours = _TEST_NEIGHBOURS_PER_NEIGHBOUR * problem.settings.n_neighbours
        return ConditionedVariance(problem.prior, problem.x, basis, product, neighbours, problem.budget)
