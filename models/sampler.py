"""What a search chooses among, and the sampler that proposes its points. It imports Optuna only to sample."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator


class Range(BaseModel):
    """The numbers from `low` to `high`, spread evenly or, with `log`, evenly in their logarithm."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    low: float
    high: float
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _hold_something(self) -> Self:
        if not self.low < self.high:
            raise ValueError("the range is empty: low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("a range with log must start above 0")
        return self

    @classmethod
    def of(cls, low: float, high: float) -> Self:
        """Return whole numbers if both ends are, spread in their logarithm if they exclude 0."""
        return cls(low=low, high=high, log=low > 0, whole=isinstance(low, int) and isinstance(high, int))

    def at(self, share: float) -> float:
        """Return the number this far along, to six digits."""
        low, high = self.low, self.high + self.whole
        value = low * (high / low) ** share if self.log else low + share * (high - low)
        return (
            min(math.floor(value), int(self.high))
            if self.whole
            else min(max(float(f"{value:.6g}"), low), high)
        )


Space = Mapping[str, "Range | tuple[Any, ...] | Mapping[str, Space]"]
"""Each setting's range, its few choices, or choices that each bring settings of their own."""

Point = dict[str, Any]


class PointSampler:
    """Optuna's TPE. The same questions and answers, in the same order, give the same points.

    A search says which rows its losses come from, and that decides its price. One that `sees` learning rows
    alone is free, however long it runs: its winner is the only model that meets the held-out rows. One that
    sees held-out rows must name beforehand the `pool` of all that it could choose, and pays for all of it.

    Args:
        random_trials: How many losses it hears before it models them.
        options: For Optuna's `TPESampler`.
    """

    def __init__(
        self,
        space: Space,
        seed: int,
        random_trials: int,
        *,
        sees: Literal["learning", "held-out"],
        pool: int | None = None,
        **options: Any,
    ) -> None:
        import optuna

        if sees == "held-out" and not pool:
            raise ValueError("A search that sees held-out rows needs a pool, so that it can be paid for.")
        self.price = pool if pool and sees == "held-out" else 1
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=random_trials, **options)
        self._space, self._study = space, optuna.create_study(sampler=sampler)
        self._failed = optuna.trial.TrialState.FAIL

    def ask(self, fixed: Point | None = None) -> tuple[int, Point]:
        """Start a trial, at `fixed` if that is given. Return its number and its point."""
        if fixed is not None:
            self._study.enqueue_trial(_qualified(self._space, fixed))
        trial = self._study.ask()
        return trial.number, _suggest(trial, self._space)

    def tell(self, number: int, loss: float | None) -> None:
        """End a trial. With None, nothing is learnt from it."""
        self._study.tell(number, loss, self._failed if loss is None else None)


def _qualified(space: Space, point: Point, prefix: str = "") -> Point:
    """Name each setting as Optuna knows it: after the choice that brings it, if one does."""
    named = {prefix + name: point[name] for name in space if name in point}
    for name, values in space.items():
        if isinstance(values, Mapping):
            named |= _qualified(values[point[name]], point, f"{prefix}{point[name]}.")
    return named


def _suggest(trial: Any, space: Space, prefix: str = "") -> Point:
    point = {}
    for name, values in space.items():
        if not isinstance(values, Range):
            choice = point[name] = trial.suggest_categorical(prefix + name, list(values))
            if isinstance(values, Mapping):
                point |= _suggest(trial, values[choice], f"{prefix}{choice}.")
        elif values.whole:
            point[name] = trial.suggest_int(prefix + name, int(values.low), int(values.high), log=values.log)
        else:  # to six digits, on which machines agree
            value = trial.suggest_float(prefix + name, values.low, values.high, log=values.log)
            point[name] = float(f"{value:.6g}")
    return point
