"""The search. It is given learning rows alone, so it is free: no bound pays for it.

It goes in rounds. In each, some new trials meet the first fold, the best of the last round's meet the second,
and the best of those all the rest. A round waits for the one before, so no result depends on the workers.
"""

import math
import random
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boundlab.models.sampler import Point, PointSampler
from boundlab.models.steps import Call, Engine, Output, SearchError, Shared, Steps, content_key, output_of
from boundlab.models.streams import stream_seed
from boundlab.models.tuning.folds import Work, score_fold
from boundlab.models.tuning.space import plain_each

TRIALS = 60

_KEPT = {1: 0.15, 2: 0.5}
"""After so many folds, a trial goes on if it is in this share of all that have come as far."""
_LEAST_KEPT = 2
_RANDOM_TRIALS = 10
_DRAWS = 2000  # with no new point among them, the space is used up
_SLOWER = 100  # times the defaults' fit, beyond which a fit may count as hung


@dataclass(eq=False)
class Trial:
    """A candidate, with an output for each fold so far. The estimator's own defaults have no `point`."""

    point: Point | None
    params: dict[str, Any]
    asked: int = 0  # its number to the sampler
    outputs: list[Output] = field(default_factory=list)

    @property
    def failure(self) -> str | None:
        """Why it has no score, if it has none."""
        return next((output.failure for output in self.outputs if output.failure), None)

    @property
    def shown(self) -> dict[str, Any]:
        """Its parameters, as JSON can hold them."""
        return plain_each(self.params)

    def scores(self, name: str) -> list[float]:
        """Return its score on each fold that it met."""
        return [output.metrics.get(name, math.nan) for output in self.outputs]

    def mean(self, name: str, leader: "Trial | None" = None) -> float:
        """Return its mean score. If it stopped early, that is the `leader`'s less what it lagged behind."""
        own = self.scores(name)
        if leader is None or len(own) == len(leader.outputs):
            return float(np.mean(own))
        return leader.mean(name) - float(
            np.maximum(0, np.mean(leader.scores(name)[: len(own)]) - np.mean(own))
        )


@dataclass(frozen=True)
class Race:
    """`minutes` or else `trials` end it. No fit counts as hung before `patience` seconds."""

    work: Work
    name: str
    trials: int | None
    minutes: float | None
    patience: float

    @property
    def ranks(self) -> str:
        """The score that ranks the trials."""
        return next(iter(self.work.scorers))

    def forecast(self, engine: Engine) -> Steps[float]:
        """Guess from one fit how many seconds the search would take on one core."""
        if self.minutes:
            return 60 * self.minutes
        started = time.process_time()  # the clock would also count what else the machine does
        yield (call := Call(score_fold, (self.work, None, 0)))
        yield from output_of(call)
        return (time.process_time() - started) * (2 * (self.trials or TRIALS) + len(self.work.folds))

    def run(self, engine: Engine) -> Steps[list[Trial]]:
        """Return the trials in the order in which they ended, the defaults first."""
        work, seed = self.work, stream_seed(self.work.seed, "proposals")
        sampler = PointSampler(work.settings.space, seed, _RANDOM_TRIALS, sees="learning")
        most, source = self.trials or (math.inf if self.minutes else TRIALS), random.Random(seed)
        started, ended = [Trial(None, work.settings.at(None))], list[Trial]()
        shared, running, seen, limit = Shared(work, work.key), started[:], {_key(started[0].params)}, None
        rounds = list[list[Trial]]()  # the trials that are yet to be reported, by when they started
        while running:
            rounds.append([trial for trial in running if not any(trial in each for each in rounds)])
            calls = [
                (trial, Call(score_fold, (shared, trial.point, fold), limit=limit))
                for trial in running
                for fold in self._next_folds(trial)
            ]
            yield from (call for _, call in calls)
            for trial, call in calls:
                trial.outputs.append((yield from output_of(call)))
            limit = max(self.patience, _SLOWER * max(output.seconds for output in started[0].outputs))
            for trial in running:
                if trial.point is not None and len(trial.outputs) == 1:
                    sampler.tell(trial.asked, None if trial.failure else -trial.mean(self.ranks))
                if not self._goes_on(trial, started):
                    ended.append(trial)
            running = [trial for trial in running if trial not in ended]
            while rounds and all(trial in ended for trial in rounds[0]):  # so those that beat one are known
                for trial in rounds.pop(0):
                    self._report(engine, trial, next(iter(self.finished(ended)), None))
            if self.minutes and engine.seconds() > 60 * self.minutes:
                most = len(started)
            for _ in range(int(min(most - len(started), 6 + len(started) // 10, 64))):
                if (new := self._propose(sampler, source, seen)) is None:
                    most = len(started)
                    break
                started.append(new)
                running.append(new)
            if not running and not self.finished(ended):  # the leaders failed late, so the next best goes on
                running = sorted((t for t in ended if not t.failure), key=lambda t: t.mean(self.ranks))[-1:]
                ended, started = [t for t in ended if t not in running], [started[0], *running]
                most = 0
        if not self.finished(ended):
            raise SearchError(f"every trial failed, the first with {ended[0].failure}")
        return ended

    def finished(self, trials: list[Trial]) -> list[Trial]:
        """Return those that met every fold, the best first. In a tie the earlier wins."""
        whole = (t for t in trials if len(t.outputs) == len(self.work.folds) and not t.failure)
        return sorted(whole, key=lambda trial: -trial.mean(self.ranks))

    def _next_folds(self, trial: Trial) -> range:
        done = len(trial.outputs)
        is_raced = trial.point is not None and done + 1 in _KEPT
        return range(done, done + 1 if is_raced else len(self.work.folds))

    def _goes_on(self, trial: Trial, started: list[Trial]) -> bool:
        if trial.failure or (done := len(trial.outputs)) == len(self.work.folds):
            return False
        rivals = [each for each in started if len(each.outputs) >= done and not each.failure]
        rivals.sort(key=lambda each: -sum(each.scores(self.ranks)[:done]))
        return rivals.index(trial) < max(_LEAST_KEPT, _KEPT[done] * len(rivals))

    def _propose(self, sampler: PointSampler, source: random.Random, seen: set[str]) -> Trial | None:
        """Where the sampler repeats itself, take any point that is new."""
        settings = self.work.settings
        number, point = sampler.ask()
        if _key(settings.at(point)) in seen:
            sampler.tell(number, None)
            others = (settings.random(source) for _ in range(_DRAWS))
            if (new := next((p for p in others if _key(settings.at(p)) not in seen), None)) is None:
                return None
            number, point = sampler.ask(new)
        seen.add(_key(params := settings.at(point)))
        return Trial(point, params, number)

    def _report(self, engine: Engine, trial: Trial, leader: Trial | None) -> None:
        scores = {"folds": float(len(trial.outputs))}
        if not trial.failure:
            scores["validation_score"] = trial.mean(self.ranks, leader)
        seconds = sum(output.seconds for output in trial.outputs)
        output = Output(notes=trial.outputs[0].notes, failure=trial.failure, seconds=seconds)
        engine.report({"kind": self.name, **trial.shown}, scores, output)


def _key(params: dict[str, Any]) -> str:
    return content_key(plain_each(params))
