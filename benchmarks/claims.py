"""Fixed predictors against scikit-learn's default boosting, and requirements against MAPIE's.

    python -m benchmarks.claims FILE... [--seeds 5] [--minutes 5] [--only fixed|mapie]

The target is each file's last column, and for MAPIE it must have two labels. FILE:COLUMN leaves a column out.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from statistics import geometric_mean, mean

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from boundlab import CertifiedClassifier, audit, load
from boundlab.bounds import holdout_bound
from boundlab.models.ledger import Attempts
from boundlab.models.results import Result
from study.data.options import FileOptions
from study.data.sources import Sources

CONFIDENCE = 0.965
_MAPIE_METHODS = ("bonferroni_holm", "fixed_sequence")


def _table(source: str) -> tuple[str, pd.DataFrame, pd.Series]:
    data = Sources(options=FileOptions(drop=source.split(":")[1:])).load(source.split(":")[0])
    texts = data.inputs.select_dtypes(exclude="number")
    return data.description.name, data.inputs.astype(dict.fromkeys(texts, "category")), data.target


def fixed(sources: list[str], seeds: int, minutes: float) -> None:
    """Print the geometric means of both bounds, and the time that a loaded model takes for one row."""
    print("| table | ours | boosting, 70/30 | ratio | one row |\n| --- | --- | --- | --- | --- |")
    ratios = []
    for name, X, y in map(_table, sources):
        ours, theirs, waits = [], [], []
        for seed in range(seeds):
            Attempts.memory.clear()  # each seed repeats the experiment, so none pays for another
            options = {"minutes": minutes, "random_state": seed, "independent": True}
            model = CertifiedClassifier(predictor="fixed", **options).fit(X, y)
            ours.append(model.certificate_)
            x_train, x_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
            said = HistGradientBoostingClassifier(random_state=seed).fit(x_train, y_train).predict(x_test)
            theirs.append(holdout_bound(int((said != y_test).sum()), len(y_test), 1 - CONFIDENCE))
            with tempfile.TemporaryDirectory() as folder:
                model.save(folder)
                loaded = load(folder)
            for row in (X.iloc[[place]].copy() for place in range(11)):
                started = time.process_time()
                loaded.predict(row)
                waits.append(time.process_time() - started)
        ratios.append(geometric_mean(ours) / geometric_mean(theirs))
        bounds = f"{geometric_mean(ours):.2%} | {geometric_mean(theirs):.2%}"
        print(f"| {name} | {bounds} | {ratios[-1]:.3f} | {1000 * np.median(waits):.1f} ms |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(ratios):.3f} | |")


def against_mapie(sources: list[str], seeds: int) -> None:
    """Both pick a threshold on the same scores and rows.

    Print what it gives on a further part of the rows.
    """
    theirs = " | ".join(f"MAPIE, {method}" for method in _MAPIE_METHODS)
    print(f"| table | precision at a recall of 80% | {theirs} | error required | answered | {theirs} |")
    print("| --- " * 8 + "|")
    for name, X, y in map(_table, sources):
        rare = (y == y.value_counts().idxmin()).astype(int)
        found = [_requirements(X, rare, seed) for seed in range(seeds)]
        print(
            f"| {name} | " + " | ".join(f"{mean(column):.1%}" for column in zip(*found, strict=True)) + " |",
            flush=True,
        )


def _requirements(X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[float, ...]:
    from mapie.risk_control import BinaryClassificationController

    x_train, x_rest, y_train, y_rest = train_test_split(X, y, train_size=0.4, random_state=seed)
    x, x_new, labels, new = train_test_split(x_rest, y_rest, train_size=2 / 3, random_state=seed)
    model = HistGradientBoostingClassifier(random_state=seed).fit(x_train, y_train)
    level, chances = round(0.6 * (model.predict(x_new) != new).mean(), 4), model.predict_proba(x_new)

    def mapie(
        ask: Callable[..., np.ndarray], risk: object, target: float, y: np.ndarray, best: Callable[..., float]
    ) -> list[float]:
        valid = []
        for method in _MAPIE_METHODS:
            controller = BinaryClassificationController(
                ask, risk, target, CONFIDENCE, "recall", fwer_method=method
            )
            valid.append(np.nan)
            with suppress(ValueError):
                valid[-1] = best(controller.calibrate(x, y).valid_predict_params, default=np.nan)
        return valid

    def precision(threshold: float) -> float:
        return float(new[chances[:, 1] >= np.nan_to_num(threshold)].mean())

    def sure(rows: pd.DataFrame) -> np.ndarray:  # Answering is a positive, whose precision is the accuracy.
        margin = 2 * model.predict_proba(rows).max(1) - 1
        return np.column_stack([1 - margin, margin])

    def ours(requirement: str) -> Result:
        Attempts.memory.clear()  # MAPIE pays for no other threshold either
        return audit(model, x, labels, require=requirement, independent=True)

    recall, error = ours("recall:1>=0.8"), ours(f"error<={level:f}")
    right = (model.predict(x) == labels).to_numpy(int)
    return (
        precision(recall.threshold or 0),
        *map(precision, mapie(model.predict_proba, "recall", 0.8, labels.to_numpy(), max)),
        level,
        float((chances.max(1) >= error.threshold).mean()) * error.summary["requirement"]["met"],
        *((sure(x_new)[:, 1] >= cut).mean() for cut in mapie(sure, "precision", 1 - level, right, min)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", metavar="FILE", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--only", choices=["fixed", "mapie"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.only != "mapie":
        fixed(arguments.sources, arguments.seeds, arguments.minutes)
    if arguments.only != "fixed":
        against_mapie(arguments.sources, arguments.seeds)
