"""Optuna's TPE, as the search's proposer."""

from collections.abc import Mapping
from typing import Any

from boundlab.models.ensemble.search_space import Range, Recipe, Space
from boundlab.models.streams import stream_seed

_HEARD_BEFORE_MODELLING = 3


class TreeParzen:
    """Suggests a kind of member, and then that kind's settings."""

    def __init__(self, spaces: Mapping[str, Space], seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            seed=stream_seed(seed, "proposals") % 2**32,
            n_startup_trials=_HEARD_BEFORE_MODELLING,
            multivariate=False,
        )
        self._spaces, self._study = spaces, optuna.create_study(sampler=sampler)
        self._failed = optuna.trial.TrialState.FAIL

    def propose(self, fixed: Recipe | None) -> Recipe:
        if fixed:
            settings = {f"{fixed.kind}.{name}": value for name, value in fixed.settings.items()}
            self._study.enqueue_trial({"kind": fixed.kind, **settings})
        trial = self._study.ask()
        kind = trial.suggest_categorical("kind", list(self._spaces))
        space = self._spaces[kind]
        return Recipe(
            kind, {name: _suggest(trial, f"{kind}.{name}", values) for name, values in space.items()}
        )

    def hear(self, number: int, loss: float | None) -> None:
        self._study.tell(number, loss, self._failed if loss is None else None)


def _suggest(trial: Any, name: str, values: Range | tuple[Any, ...]) -> Any:
    if isinstance(values, tuple):
        return trial.suggest_categorical(name, values)
    suggest = trial.suggest_int if values.whole else trial.suggest_float
    return suggest(name, values.low, values.high, log=values.logarithmic)
