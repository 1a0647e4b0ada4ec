"""The search for recipes. It is given prior rows alone, so it is free: no certificate pays for it."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from boundlab.models.ensemble.budget import TimeBudget
from boundlab.models.ensemble.executor import Call, Executor, Steps, finished
from boundlab.models.ensemble.learners import Schema
from boundlab.models.ensemble.members import LEARNERS, folds, try_recipe
from boundlab.models.ensemble.search_space import Proposer, Recipe, Space
from boundlab.models.ensemble.selection import Floats, Selection, select, weigh
from boundlab.models.pnn.objectives import Rows
from boundlab.models.streams import stream_seed

_LAG = 4  # a proposal hears all but the latest few trials, so that it does not depend on which ends first
_ROWS_FOR_A_TRIAL = 25  # a few validation rows cannot tell many recipes apart
_GAIN = 0.01
_CANDIDATES = 8


class SearchError(RuntimeError):
    """No member could be learnt."""


@dataclass(frozen=True)
class Trial:
    """One recipe's cross-validation. The scores are those of its calibrated answers."""

    number: int
    recipe: Recipe
    effort: float
    loss: float | None = None
    error: float | None = None
    seconds: float = 0.0
    failure: str | None = None
    device: str = ""


def spaces(schema: Schema) -> dict[str, Space]:
    """Return the kinds of member that suit a problem, with their settings."""
    kinds = [kind for kind in LEARNERS if (kind == "own") == bool(schema.own)]
    return {kind: space for kind in kinds if (space := LEARNERS[kind].space(schema))}


class MemberSearch:
    """Tries a few recipes that usually work, and then those that the proposer suggests."""

    def __init__(self, schema: Schema, rows: Rows, budget: TimeBudget, executor: Executor, seed: int) -> None:
        self._schema, self._budget, self._executor, self._seed = schema, budget, executor, seed
        self._shared = executor.share(schema), executor.share(rows)
        self._folds, self._rows = folds(len(rows.y), schema.cuts), len(rows.y)
        self.fit_rows = self._rows - self._folds[0].stop
        self.labels = rows.y[: self._folds[-1].stop].numpy()
        self.trials: list[Trial] = []
        self.answers: dict[int, Floats] = {}

    def run(self, proposer: Proposer, report: Callable[[Trial], None]) -> Steps[Selection]:
        """Search until the trials, the time or the gains run out, and return the best selection."""
        starts = self._starts()
        started: list[tuple[Recipe, float, Call]] = []

        def hear(count: int) -> Steps[None]:
            while len(self.trials) < count:
                yield from finished(started[len(self.trials)][2])
                trial = self._score(*started[len(self.trials)])
                proposer.hear(trial.number, trial.loss)
                report(trial)

        for number in range(self._budget.trials or max(3, len(self.labels) // _ROWS_FOR_A_TRIAL)):
            if number >= len(starts):
                yield from hear(number + 1 - _LAG)
            if number and not self._budget.trials and not self._may_go_on(started, len(starts)):
                break
            recipe = proposer.propose(starts[number] if number < len(starts) else None)
            seconds = self._budget.seconds(recipe.kind, self._estimate(recipe))
            effort = min(1.0, self._budget.trial_seconds / seconds)
            started.append((recipe, effort, self.cross_validate(recipe, effort)))
            yield
        yield from hear(len(started))
        if not self.answers:
            raise SearchError(f"every trial failed, the first with {self.trials[0].failure}")
        return select(self.answers, self.labels)

    def cross_validate(self, recipe: Recipe, effort: float, share: float = 1.0) -> Call:
        """Queue one trial's work."""
        return self._executor.add(
            try_recipe, recipe, *self._shared, effort, share, stream_seed(self._seed, "trial")
        )

    def _starts(self) -> list[Recipe]:
        """Take each kind's first recipe before any kind's second, in case time is short."""
        by_kind = [
            [Recipe(kind, settings) for settings in LEARNERS[kind].starts(self._schema)]
            for kind in spaces(self._schema)
        ]
        return [recipe for turn in itertools.zip_longest(*by_kind) for recipe in turn if recipe]

    def _estimate(self, recipe: Recipe) -> float:
        return len(self._folds) * LEARNERS[recipe.kind].seconds(recipe.settings, self._schema, self.fit_rows)

    def _may_go_on(self, started: list[tuple[Recipe, float, Call]], starts: int) -> bool:
        best, leader, gained = math.inf, started[0][0], 0
        for trial in self.trials:
            if trial.loss is not None and trial.loss < best * (1 - _GAIN):
                best, leader, gained = trial.loss, trial.recipe, trial.number
        last_fit = LEARNERS[leader.kind].seconds(leader.settings, self._schema, 2 * self._rows)
        in_time = self._budget.may_search(self._budget.seconds(leader.kind, last_fit))
        return in_time and len(started) < max(gained, starts) + self._budget.patience

    def _score(self, recipe: Recipe, effort: float, job: Call) -> Trial:
        number = len(self.trials)
        if job.failure:
            self.trials.append(Trial(number, recipe, effort, failure=job.failure))
            return self.trials[-1]
        tried, job.result = job.result, None
        self._budget.note(recipe.kind, effort * self._estimate(recipe), tried.seconds)
        self.answers[number] = tried.answers.numpy()
        alone = weigh({number: self.answers[number]}, self.labels)
        self.trials.append(
            Trial(number, recipe, effort, alone.loss, alone.error, tried.seconds, device=tried.device)
        )
        self.answers = _candidates(self.answers, self.trials)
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
