"""The course of a fit: a cheap warm-up where it pays, rounds on the method's objective, then the bracket."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from boundlab.bounds.gp.likelihood import rounding_allowance
from boundlab.models.gp.exact import ExactObjective
from boundlab.models.gp.iterative import IterativeEstimate
from boundlab.models.gp.lower_bound import ConjugateGradientBound, NeighbourBound, SparseBound
from boundlab.models.gp.methods import NOISE_FLOOR, SAMPLES
from boundlab.models.gp.neighbours import choose_neighbours
from boundlab.models.gp.objective import Conclusion, Objective, Problem
from boundlab.models.gp.optimise import Optimiser, Stop
from boundlab.models.gp.progress import Progress
from boundlab.models.gp.vecchia import vecchia_likelihood

# Neighbours and iterations of each warm-up round. Early rounds are short, as their metric is still wrong.
_SHORT_ROUNDS = ((16, 10), (16, 15), (16, 15))
_LAST_ROUND = 32, 30
_WARM_UP_EXACT_FROM = 1000
_SAMPLING_NATS = 5.0  # about what hyperparameters gain on a sample by chance
_PROBED_ROWS = 512
_ROUNDS = 4
_NOISE_RAISES = 12
_NEIGHBOUR_NOISE_GUARD = 0.01
_NOTABLE_SLACK = 1.0  # nats that the last solve may leave beyond its tolerance before the user hears of it


def make_objective(problem: Problem, seed: int) -> Objective:
    match method := problem.settings.method:
        case "exact":
            return ExactObjective(problem)
        case "sgpr" | "osgpr":
            return SparseBound(problem, method)
        case "cglb" | "cglb-expensive":
            return ConjugateGradientBound(problem, method)
        case "iterative":
            return IterativeEstimate(problem, seed)
        case _:
            return NeighbourBound(problem)


class Training:
    """Fits the problem's prior in place. `stop` says why it ended."""

    def __init__(self, problem: Problem, seed: int, progress: Progress) -> None:
        self._problem, self._seed, self._progress = problem, seed, progress
        self._floors: dict[Tensor, float] = {problem.prior.log_noise: math.log(NOISE_FLOOR)}
        self.iterations = 0
        self.stop = Stop.ITERATIONS
        self._noise_raised = False

    def run(self) -> Conclusion:
        """Train and conclude. A start at which no Cholesky factor exists is retried with more noise."""
        for _ in range(_NOISE_RAISES):
            try:
                return self._attempt()
            except torch.linalg.LinAlgError:
                log_noise = self._problem.prior.log_noise
                log_noise.data += math.log(100)
                if self._progress.history:  # Training led there, and would lead there again.
                    self._floors[log_noise] = log_noise.item()
                self._noise_raised = True
        raise ValueError("the kernel matrix cannot be factorised at any noise: check the kernel's parameters")

    def troubles(self, conclusion: Conclusion) -> list[str]:
        """Say what kept the fit from its best."""
        found = []
        if self._noise_raised:
            found.append("A Cholesky factorisation failed, so the fit went on from a larger noise.")
        settings = self._problem.settings
        as_planned = Stop.ITERATIONS if settings.method == "iterative" else Stop.CONVERGED
        if self.stop is not as_planned and settings.max_iter > 0:
            found.append(f"The fit ended at its best point so far: {self.stop}.")
        if conclusion.cg_slack > _NOTABLE_SLACK:
            found.append("Conjugate gradients stopped short: raise max_cg_steps for a tighter lower bound.")
        return [f"{trouble} The bracket still holds." for trouble in found]

    def rehearse(self) -> float:
        """Take the short rounds alone, on a sample. Return the nats reached, less the penalty."""
        return self._warm_up([(*each, SAMPLES[0]) for each in _SHORT_ROUNDS]) * self._problem.units(
            SAMPLES[0]
        )

    def _attempt(self) -> Conclusion:
        problem, settings, n = self._problem, self._problem.settings, len(self._problem.x)
        if problem.is_conditional:
            self.rehearse()
            self._warm_up([(_LAST_ROUND[0], settings.max_iter, SAMPLES[1])])
            self.iterations = len(self._progress.history)
        elif settings.method == "neighbour" or (settings.method == "exact" and n >= _WARM_UP_EXACT_FROM):
            self._warm_up([(*each, n) for each in (*_SHORT_ROUNDS, _LAST_ROUND)])
        objective = make_objective(problem, self._seed)
        if not problem.is_conditional:
            self._maximise(objective)
        only_warmed = (problem.is_sampled or self.stop is Stop.TIME) and self._progress.history
        if (
            only_warmed
            and problem.groups is None
            and isinstance(objective, NeighbourBound)
            and not problem.late()
        ):
            objective.rescale(math.exp(self._floors[problem.prior.log_noise]))
        if self._problem.widening > 1:
            self._problem.prior.multiply(self._problem.widening)
        conclusion = objective.conclude()
        if not math.isfinite(conclusion.lower + conclusion.upper):
            raise torch.linalg.LinAlgError("the bracket is not finite")
        self._progress.record("final", conclusion.lower, 0, lambda: conclusion)
        return conclusion

    def _warm_up(self, rounds: list[tuple[int, int, int]]) -> float:
        """Each round has its neighbours, iterations and rows. Return the last one's value for a row."""
        value = math.nan
        for neighbours, iterations, rows in rounds:
            iterations = min(iterations, self._problem.settings.max_iter)
            if stop := self._exhausted(iterations):
                self.stop = stop
                break
            value = self._round(neighbours, iterations, min(rows, len(self._problem.x)))
        return value

    def _round(self, neighbours: int, iterations: int, rows: int) -> float:
        problem, history = self._problem, self._progress.history
        prior, last, first = problem.prior, len(history) + iterations, len(problem.x) - rows
        sets = choose_neighbours(prior, problem.x, neighbours, problem.budget, first, problem.groups)

        def likelihood() -> Tensor:
            # Without the allowance, a noise-free target inflates the kernel until no digit is left.
            value = vecchia_likelihood(prior, problem.x, problem.y, sets, problem.budget)
            # This is no bound, so a sample of the entries' errors will do. All would cost as much as `value`.
            errors, zeros = prior.entry_errors(problem.x[:_PROBED_ROWS]).mean(), torch.zeros_like(problem.y)
            allowance = rounding_allowance(prior.variances(problem.x), prior.noise, zeros, errors)
            return value - allowance * (rows / len(problem.x))

        def conclude() -> Conclusion:
            return make_objective(problem, self._seed).conclude()

        search = self._search(
            likelihood,
            [p for p in prior.parameters() if p.requires_grad],
            lambda value: self._progress.record("warm-up", value, 0, conclude),
            lambda: last - len(history),
            rows,
        )
        chance = _SAMPLING_NATS / rows if first else 0
        self.stop = search.lbfgs(self._floors, max(problem.settings.tol, chance))
        return search.best

    def _maximise(self, objective: Objective) -> None:
        settings, n = self._problem.settings, len(self._problem.x)
        stochastic = isinstance(objective, IterativeEstimate)

        def record(value: float) -> None:
            self.iterations += 1
            steps, objective.cg_steps = objective.cg_steps, 0
            self._progress.record("estimate" if stochastic else "bound", value, steps, objective.conclude)

        def iterations_left() -> int:
            return settings.max_iter - self.iterations

        for _ in range(_ROUNDS):
            search = self._search(objective, objective.parameters(), record, iterations_left, n)
            self.stop = search.adam(self._floors) if stochastic else search.lbfgs(self._floors, settings.tol)
            if self._exhausted(iterations_left()) or not objective.refresh(10 * settings.tol * n):
                break

    def _search(
        self,
        objective: Callable[[], Tensor],
        parameters: list[Tensor],
        record: Callable[[float], None],
        iterations_left: Callable[[], int],
        n: int,
    ) -> Optimiser:
        """Search on the objective per row of n, with the noise guard and the penalty. Record it alone.

        A row gains at most 1/2 for each unit that ln(noise) falls. So with guard ln(noise) / 2 added, that
        share of the rows cannot lower the noise by themselves, as a few near-copies of rows otherwise do.
        """
        settings, log_noise, units = (
            self._problem.settings,
            self._problem.prior.log_noise,
            self._problem.units(n),
        )
        default = _NEIGHBOUR_NOISE_GUARD if settings.method == "neighbour" else 0.0
        guard = default if settings.noise_guard is None else settings.noise_guard

        def beside() -> Tensor:
            return guard * log_noise / 2 - self._problem.penalty() / units

        return Optimiser(
            lambda: objective() / n + beside(),
            parameters,
            lambda value: record(n * (value - beside().item())),
            lambda: self._exhausted(iterations_left()),
        )

    def _exhausted(self, iterations_left: int) -> Stop | None:
        limit = self._problem.settings.max_time
        if iterations_left <= 0:
            return Stop.ITERATIONS
        return Stop.TIME if limit is not None and self._progress.seconds >= limit else None
