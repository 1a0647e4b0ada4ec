"""What is said of a search's trials: scikit-learn's table of them, and the summary's part."""

from collections import Counter
from typing import Any

import numpy as np

from boundlab.models.tuning.race import Race, Trial

_SHOWN = 20  # trials, in the summary


def cv_results(race: Race, trials: list[Trial]) -> dict[str, Any]:
    """Lay the trials out as scikit-learn's `cv_results_`. Those that stopped early rank last."""
    folds, finished = len(race.work.folds), race.finished(trials)
    found: dict[str, Any] = {"params": [trial.params for trial in trials]}
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        column = found[f"param_{name}"] = np.ma.masked_all(len(trials), object)
        for place in (place for place, trial in enumerate(trials) if name in trial.params):
            column[place] = trials[place].params[name]
    for name in ("fit_time", "score_time"):
        times = [[output.notes.get(name, 0.0) for output in trial.outputs] for trial in trials]
        found[f"mean_{name}"], found[f"std_{name}"] = (np.array([*map(f, times)]) for f in (np.mean, np.std))
    stopped = np.array([trial not in finished for trial in trials])
    for name in race.work.scorers:
        splits = np.array([[*t.scores(name), *[np.nan] * (folds - len(t.outputs))] for t in trials])
        means = np.array([trial.mean(name, finished[0]) for trial in trials])
        found |= {f"split{fold}_test_{name}": splits[:, fold] for fold in range(folds)}
        found[f"mean_test_{name}"] = means
        found[f"std_test_{name}"] = np.array([np.std(trial.scores(name)) for trial in trials])
        found[f"rank_test_{name}"] = 1 + np.lexsort((-means, stopped)).argsort()
    found["n_folds"] = np.array([len(trial.outputs) for trial in trials])
    return found | {"failure": [trial.failure for trial in trials]}


def summary(race: Race, trials: list[Trial]) -> dict[str, Any]:
    """Return the search's figures, and its leaders."""
    best = [{"score": each.mean(race.ranks), "params": each.shown} for each in race.finished(trials)[:_SHOWN]]
    return {
        "estimator": race.name,
        "trials": len(trials),
        "folds": len(race.work.folds),
        "fits": sum(len(trial.outputs) for trial in trials),
        "default_score": None if trials[0].failure else trials[0].mean(race.ranks),
        "best_score": best[0]["score"],
        "leaders": best,
    }


def failures(trials: list[Trial]) -> list[str]:
    """Warn of the commonest reasons why trials failed."""
    reasons = Counter(trial.failure for trial in trials if trial.failure)
    return [f"{count} of {len(trials)} trials failed: {why}" for why, count in reasons.most_common(3)]
