"""The search for recipes. It is given prior rows alone, so it is free: no certificate pays for it."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from boundlab.models.ensemble.budget import TimeBudget
from boundlab.models.ensemble.learners import Problem
from boundlab.models.ensemble.members import LEARNERS, Recipe, folds, try_recipe
from boundlab.models.ensemble.selection import Floats, Selection, select, weigh
from boundlab.models.pnn.objectives import Rows
from boundlab.models.sampler import Point, PointSampler, Space
from boundlab.models.steps import Call, Output, SearchError, Shared, Steps, output_of
from boundlab.models.streams import stream_seed

_RANDOM_TRIALS = 3
_ROWS_FOR_A_TRIAL = 25  # a few validation rows cannot tell many recipes apart
_GAIN = 0.01
_CANDIDATES = 8
_GPU_SECONDS = 30  # of a trial on one core


@dataclass(frozen=True)
class Trial:
    """One recipe's cross-validation. The scores are those of its calibrated answers."""

    number: int
    recipe: Recipe
    effort: float
    loss: float | None = None
    error: float | None = None
    failure: str | None = None


def spaces(problem: Problem) -> dict[str, Space]:
    """Return the kinds of member that suit a problem, with their settings."""
    kinds = [kind for kind in LEARNERS if (kind == "own") == bool(problem.own)]
    return {kind: space for kind in kinds if (space := LEARNERS[kind].space(problem))}


class MemberSearch:
    """Tries a few recipes that usually work, and then those that the sampler proposes."""

    def __init__(self, problem: Problem, rows: Rows, budget: TimeBudget, seed: int) -> None:
        self.problem, self.budget, self.seed = problem, budget, seed
        graph = problem.own and vars(problem.own.graph)  # the table and the options fix the rest
        self.shared_problem, self._shared_rows = Shared(problem, graph), Shared(rows, rows)
        self._folds, self._rows = folds(len(rows.y), problem.cuts), len(rows.y)
        self.fit_rows = self._rows - self._folds[0].stop
        self.labels = rows.y[: self._folds[-1].stop].numpy()
        self.trials: list[Trial] = []
        self.answers: dict[int, Floats] = {}

    def run(self) -> Steps[Selection]:
        """Search until the trials, the time or the gains run out, and return the best selection."""
        budget, starts, seed = self.budget, self._starts(), stream_seed(self.seed, "proposals")
        space = {"kind": spaces(self.problem)}
        sampler = PointSampler(space, seed, _RANDOM_TRIALS, sees="learning", multivariate=False)
        started: list[tuple[Recipe, float, Call]] = []

        def hear(count: int) -> Steps[None]:
            while len(self.trials) < count:
                recipe, effort, call = started[len(self.trials)]
                trial = self._score(recipe, effort, (yield from output_of(call)))
                sampler.tell(trial.number, trial.loss)

        for number in range(budget.trials or max(3, len(self.labels) // _ROWS_FOR_A_TRIAL)):
            if number >= len(starts):
                yield from hear(number + 1 - budget.at_once())
            if number and not budget.trials and not self._may_go_on(started, len(starts)):
                break
            _, point = sampler.ask(starts[number] if number < len(starts) else None)
            recipe = Recipe(point.pop("kind"), point)
            effort = min(1.0, budget.trial_seconds / budget.seconds(recipe.kind, self._estimate(recipe)))
            started.append((recipe, effort, call := self.cross_validation(recipe, effort)))
            yield call
        yield from hear(len(started))
        if not self.answers:
            raise SearchError(f"every trial failed, the first with {self.trials[0].failure}")
        return select(self.answers, self.labels)

    def cross_validation(self, recipe: Recipe, effort: float, share: float = 1.0) -> Call:
        """Return one trial's work."""
        seed = stream_seed(self.seed, "trial")
        arguments = recipe, self.shared_problem, self._shared_rows, effort, share, seed
        return Call(try_recipe, arguments, gpu=self.wants_gpu(recipe))

    def wants_gpu(self, recipe: Recipe) -> bool:
        """Say whether a recipe is worth waiting for a GPU. Trees and small networks are not."""
        large = recipe.kind == "dense" and self._estimate(recipe) > _GPU_SECONDS
        return large or recipe.kind in ("convolutional", "own")

    def _starts(self) -> list[Point]:
        """Take each kind's first recipe before any kind's second, in case time is short."""
        by_kind = [
            [{"kind": kind, **settings} for settings in LEARNERS[kind].starts(self.problem)]
            for kind in spaces(self.problem)
        ]
        return [recipe for turn in itertools.zip_longest(*by_kind) for recipe in turn if recipe]

    def _estimate(self, recipe: Recipe) -> float:
        return len(self._folds) * LEARNERS[recipe.kind].seconds(recipe.settings, self.problem, self.fit_rows)

    def _may_go_on(self, started: list[tuple[Recipe, float, Call]], starts: int) -> bool:
        best, leader, gained = math.inf, started[0][0], 0
        for trial in self.trials:
            if trial.loss is not None and trial.loss < best * (1 - _GAIN):
                best, leader, gained = trial.loss, trial.recipe, trial.number
        last_fit = LEARNERS[leader.kind].seconds(leader.settings, self.problem, 2 * self._rows)
        in_time = self.budget.may_search(self.budget.seconds(leader.kind, last_fit))
        return in_time and len(started) < max(gained, starts) + self.budget.patience

    def _score(self, recipe: Recipe, effort: float, output: Output) -> Trial:
        number, scores = len(self.trials), {"effort": effort}
        if output.failure:
            self.trials.append(Trial(number, recipe, effort, failure=output.failure))
        else:
            self.budget.note(recipe.kind, effort * self._estimate(recipe), output.seconds)
            self.answers[number] = output.arrays.pop("answers")
            alone = weigh({number: self.answers[number]}, self.labels)
            scores |= {"validation_loss": alone.loss, "validation_error": alone.error}
            self.trials.append(Trial(number, recipe, effort, alone.loss, alone.error))
            self.answers = _candidates(self.answers, self.trials)
        self.budget.engine.report({"kind": recipe.kind, **recipe.settings}, scores, output)
        return self.trials[-1]


def _candidates(answers: Mapping[int, Floats], trials: list[Trial]) -> dict[int, Floats]:
    """Keep the best trials, and each kind's best two: a weaker member helps a vote if it errs elsewhere."""
    ranked = sorted(answers, key=lambda number: trials[number].loss or 0)
    kinds = [trials[number].recipe.kind for number in ranked]
    return {
        number: answers[number]
        for place, number in enumerate(ranked)
        if place < _CANDIDATES or kinds[:place].count(kinds[place]) < 2
    }
