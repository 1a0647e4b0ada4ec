"""Which settings matter, by Optuna's fANOVA."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

_LEAST_POINTS = 16
_MOST_CATEGORIES = 12  # a number with more values is a scale, or each run would be a category of its own


def importances(runs: pd.DataFrame, settings: Sequence[str], score: str) -> dict[str, float]:
    """Return each setting's share of the variance in `score` that settings explain one by one, largest first.

    It is empty where the runs have nothing to compare.
    """
    runs = runs.dropna(subset=score)
    codes = pd.DataFrame(
        {name: _codes(runs[name]) for name in settings if runs[name].nunique(dropna=False) > 1}
    )
    if codes.empty or runs[score].nunique() < 2:
        return {}
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, BaseDistribution] = {
        name: IntDistribution(0, last)
        if last >= _MOST_CATEGORIES and runs[name].dtype.kind in "if"
        else CategoricalDistribution(range(last + 1))
        for name, last in codes.max().to_dict().items()
    }
    # The forest takes small differences for none, and of few runs a tree may draw only equal ones.
    scores = (runs[score] - runs[score].min()) / np.ptp(runs[score])
    points = list(zip(codes.to_dict("records"), scores, strict=True))
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(params=params, distributions=distributions, value=value)
        for params, value in points * math.ceil(_LEAST_POINTS / len(points))
    )
    evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, max_depth=8, seed=0)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _codes(values: pd.Series) -> np.ndarray:
    """Number a setting's values in order. Having none counts as one more value."""
    comparable = values.astype(str) if values.dtype == object else values
    return pd.factorize(comparable, sort=True, use_na_sentinel=False)[0]
