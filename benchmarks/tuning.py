"""What docs/how-to/tune.md reports of `CertifiedSearchCV`.

python -m benchmarks.tuning rivals --data-dir DIR    # OptunaSearchCV needs `pip install optuna-integration`
python -m benchmarks.tuning noise

Each contender tunes the same boosting, with five folds. A rival learns from 70% of the rows, and `audit`
bounds its winner on the rest. The bound is on the error or, for ames, on the mean miss up to $100,000.
"""

import argparse
import time
import warnings
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np
import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from scipy.stats import binom, loguniform, randint
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import RandomizedSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.figures import line
from boundlab import CertifiedSearchCV, audit
from boundlab.models.ledger import Attempts
from study.cli import options
from study.data.sources import Sources

TABLES = ("credit", "lending", "flchain", "spambase", "ames")
_HAS_OPTUNAS = bool(find_spec("optuna_integration"))
_LEAKS = {"flchain": ["futime", "chapter"]}  # they are known only after a death
_REALS = {"model__learning_rate": (0.01, 0.5), "model__l2_regularization": (1e-3, 10)}
_WHOLE = {"model__max_leaf_nodes": (4, 64), "model__min_samples_leaf": (5, 100)}
_SPACE = {name: loguniform(*ends) for name, ends in _REALS.items()} | {
    name: randint(low, high + 1) for name, (low, high) in _WHOLE.items()
}


def _contenders(classes, trials, seed, jobs):
    """Return each search by its name, and the claim that they are judged by."""
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encode = make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    model = Pipeline([("encode", encode), ("model", boosting(random_state=seed))])
    claim = {"independent": True} | ({} if classes else {"claims": ["mae"], "cap": 100_000})
    scoring = "accuracy" if classes else "neg_mean_absolute_error"
    same = {"scoring": scoring, "cv": 5, "n_jobs": jobs, "random_state": seed}
    found = {
        "CertifiedSearchCV": CertifiedSearchCV(model, _SPACE, n_trials=trials, **same, **claim),
        "RandomizedSearchCV": RandomizedSearchCV(model, _SPACE, n_iter=trials, **same),
    }
    if _HAS_OPTUNAS:
        from optuna_integration import OptunaSearchCV

        space = {name: FloatDistribution(*ends, log=True) for name, ends in _REALS.items()}
        space |= {name: IntDistribution(*ends) for name, ends in _WHOLE.items()}
        found["OptunaSearchCV"] = OptunaSearchCV(model, space, n_trials=trials, **same)
    return found, claim


def _run(search, X, y, claim, seed, clock):
    """Return the seconds of a search, and its bound."""
    Attempts.memory.clear()  # each seed repeats the experiment, so none pays for another
    started = clock()
    if isinstance(search, CertifiedSearchCV):
        bound = search.fit(X, y).certificate_
        return clock() - started, bound
    X, X_held, y, y_held = train_test_split(X, y, test_size=0.3, random_state=seed)
    search.fit(X, y)
    return clock() - started, audit(search.best_estimator_, X_held, y_held, **claim).claims[0]["bound"]


def rivals(arguments):
    """Print each search's time and bound, and then ours over each rival's, in geometric mean."""
    clock, ratios = time.process_time if arguments.jobs == 1 else time.perf_counter, {}
    print(line("table", "seed", "search", "CPU seconds" if arguments.jobs == 1 else "seconds", "bound"))
    for name in arguments.tables:
        table = Sources(arguments.data_dir, classes=name != "ames").load(name)
        X = table.inputs.drop(columns=_LEAKS.get(name, []))
        for seed in range(arguments.seeds):
            searches, claim = _contenders(name != "ames", arguments.trials, seed, arguments.jobs)
            found = {}
            for title, search in searches.items():
                seconds, bound = found[title] = _run(search, X, table.target, claim, seed, clock)
                print(line(name, str(seed), title, f"{seconds:.1f}", f"{bound:.5g}"), flush=True)
            ours = np.array(found.pop("CertifiedSearchCV"))
            for title, theirs in found.items():
                ratios.setdefault(title, []).append(ours / theirs)
    for title, each in ratios.items():
        seconds, bound = map(geometric_mean, np.transpose(each))
        print(
            f"Against {title}: {seconds:.2f} of its time (target 0.5), {bound:.3f} of its bound (target 1)."
        )
    if not _HAS_OPTUNAS:
        print("OptunaSearchCV is not installed, and was left out.")


def noise(arguments):
    """Tune on coin flips with 10,000 columns, where every classifier's risk is 1/2."""
    pipeline, below = make_pipeline(SelectKBest(), GaussianNB()), 0
    space = {"selectkbest__k": randint(1, 300), "gaussiannb__var_smoothing": loguniform(1e-9, 1)}
    for seed in range(arguments.seeds):
        source = np.random.default_rng(seed)
        X, y = source.normal(size=(200, 10_000)), source.integers(2, size=200)
        search = CertifiedSearchCV(pipeline, space, n_trials=arguments.trials, random_state=seed).fit(X, y)
        below += search.certificate_ < 0.5
        print(
            f"Seed {seed}: best score {search.best_score_:.3f}, bound {search.certificate_:.3f}", flush=True
        )
    allowed = binom.ppf(0.99, arguments.seeds, 0.035)
    print(f"{below} of {arguments.seeds} bounds are under 0.5. The confidence allows {allowed:.0f}.")


def _main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=["rivals", "noise"])
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--seeds", type=int, help="default: 5, or 100 for noise")
    parser.add_argument("--trials", type=int, help="default: 60, or 200 for noise")
    parser.add_argument("--jobs", type=int, default=-1, help="with 1, CPU time is measured")
    options.add_data_dir(parser)
    arguments = parser.parse_args()
    suite, seeds, trials = {"rivals": (rivals, 5, 60), "noise": (noise, 100, 200)}[arguments.suite]
    arguments.seeds, arguments.trials = arguments.seeds or seeds, arguments.trials or trials
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    suite(arguments)


if __name__ == "__main__":
    _main()
