"""Which settings matter, by Optuna's fANOVA."""

from collections.abc import Sequence

import pandas as pd


def importances(runs: pd.DataFrame, settings: Sequence[str], score: str) -> dict[str, float]:
    """Return each setting's share of the variance in `score` that settings explain one by one, largest first.

    It is empty where the runs have nothing to compare.
    """
    runs = runs.dropna(subset=[score, *settings])
    values = {name: sorted(runs[name].unique().tolist()) for name in settings if runs[name].nunique() > 1}
    if not values or runs[score].nunique() < 2:
        return {}
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {
        name: optuna.distributions.CategoricalDistribution(seen) for name, seen in values.items()
    }
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(params=params, distributions=dict(distributions), value=value)
        for params, value in zip(runs[list(values)].to_dict("records"), runs[score], strict=True)
    )
    evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, max_depth=8, seed=0)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)
