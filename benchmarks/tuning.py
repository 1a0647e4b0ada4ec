"""What docs/how-to/tune.md reports of `CertifiedSearchCV`.

python -m benchmarks.tuning rivals --data-dir DIR    # OptunaSearchCV needs `pip install optuna-integration`
python -m benchmarks.tuning noise

Each contender tunes the same LightGBM, with five folds. A rival learns from 70% of the rows, and `audit`
bounds its winner on the rest. The bound is on the error or, for ames, on the mean miss up to $100,000.
"""

import argparse
import json
import time
import warnings
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import optuna
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import FloatDistribution, IntDistribution
from scipy.stats import binom, loguniform, randint
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.figures import line
from boundlab import CertifiedSearchCV, audit
from boundlab.models.ledger import Attempts
from boundlab.models.tabular.splits import Cut
from boundlab.models.tuning.space import plain
from study.cli import options
from study.data.sources import Sources

TABLES = ("credit", "lending", "flchain", "spambase", "ames")
_SEARCHES = ("CertifiedSearchCV", "RandomizedSearchCV", "OptunaSearchCV")
_HAS_OPTUNAS = bool(find_spec("optuna_integration"))
_LEAKS = {"flchain": ["futime", "chapter"]}  # they are known only after a death
_REALS = {"model__learning_rate": (0.01, 0.5), "model__reg_lambda": (1e-3, 10)}
_WHOLE = {"model__num_leaves": (4, 64), "model__min_child_samples": (5, 100)}
_SPACE = {name: loguniform(*ends) for name, ends in _REALS.items()} | {
    name: randint(low, high + 1) for name, (low, high) in _WHOLE.items()
}


def _contenders(classes, trials, seed, jobs):
    """Return each search by its name, and the claim that they are judged by."""
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encode = make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    boosting = LGBMClassifier if classes else LGBMRegressor
    model = Pipeline([("encode", encode), ("model", boosting(random_state=seed, n_jobs=1, verbose=-1))])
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
    """Return the seconds of a search, its bound and its winner. A rival's rows are shuffled as ours are."""
    Attempts.memory.clear()  # each seed repeats the experiment, so none pays for another
    started = clock()
    if isinstance(search, CertifiedSearchCV):
        result, seconds = search.fit(X, y).result_, clock() - started
    else:
        split = Cut(seed, 0.7).split(y)
        learn, held = split.prior, split.certification
        best, seconds = search.fit(X.iloc[learn], y.iloc[learn]).best_estimator_, clock() - started
        result = audit(best, X.iloc[held], y.iloc[held], **claim)
    found = {name: result.claims[0][name] for name in ("bound", "estimate", "rows")}
    return found | {"seconds": seconds, "params": {k: plain(v) for k, v in search.best_params_.items()}}


def _runs(arguments):
    """Yield each table, seed and search with its figures. Those that the --record has are not run again."""
    clock, record = time.process_time if arguments.jobs == 1 else time.perf_counter, arguments.record
    kept = json.loads(record.read_text()) if record and record.exists() else {}
    for seed, name in product(range(arguments.seeds), arguments.tables):
        table = Sources(arguments.data_dir, classes=name != "ames").load(name)
        X = table.inputs.drop(columns=_LEAKS.get(name, []))
        searches, claim = _contenders(name != "ames", arguments.trials, seed, arguments.jobs)
        for title in (title for title in searches if title in arguments.searches):
            key = f"{name} {seed} {title} {arguments.trials} {arguments.jobs}"
            if key not in kept:
                kept[key] = _run(searches[title], X, table.target, claim, seed, clock)
                if record:
                    record.write_text(json.dumps(kept, indent=1))
            yield name, seed, title, kept[key]


def rivals(arguments):
    """Print each search's time and bound, and then ours over each rival's, in geometric mean."""
    ours, ratios = {}, {}
    print(line("table", "seed", "search", "CPU seconds" if arguments.jobs == 1 else "seconds", "bound"))
    for name, seed, title, run in _runs(arguments):
        print(line(name, str(seed), title, f"{run['seconds']:.1f}", f"{run['bound']:.5g}"), flush=True)
        if title == _SEARCHES[0]:
            ours[name, seed] = run
        elif own := ours.get((name, seed)):
            ratios.setdefault(title, []).append([own[key] / run[key] for key in ("seconds", "bound")])
    for title, each in ratios.items():
        seconds, bound = map(geometric_mean, np.transpose(each))
        print(
            f"Against {title}: {seconds:.2f} of its time (target 0.5), {bound:.3f} of its bound (target 1)."
        )
    if not _HAS_OPTUNAS:
        print("OptunaSearchCV is not installed, and was left out.")


def noise(arguments):
    """Tune on coin flips with 10,000 columns, where every classifier's risk is 1/2."""
    pipeline, results = make_pipeline(SelectKBest(), GaussianNB()), []
    space = {"selectkbest__k": randint(1, 300), "gaussiannb__var_smoothing": loguniform(1e-9, 1)}
    for seed in range(arguments.seeds):
        source = np.random.default_rng(seed)
        X, y = source.normal(size=(200, 10_000)), source.integers(2, size=200)
        search = CertifiedSearchCV(pipeline, space, n_trials=arguments.trials, random_state=seed).fit(X, y)
        results.append(claim := search.claims_[0])
        wrong = f"{claim['events']} of {claim['rows']} wrong"
        print(
            f"Seed {seed}: best score {search.best_score_:.3f}, {wrong}, bound {claim['bound']:.3f}",
            flush=True,
        )
    below, allowed = sum(each["bound"] < 0.5 for each in results), binom.ppf(0.99, arguments.seeds, 0.035)
    print(f"{below} of {arguments.seeds} bounds are under 0.5. The confidence allows {allowed:.0f}.")
    wrong, rows = (sum(each[name] for each in results) for name in ("events", "rows"))
    print(f"{wrong / rows:.1%} of all {rows:,} held-out rows are wrong, against 50% +/- {rows**-0.5:.1%}.")


def _main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=["rivals", "noise"])
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--seeds", type=int, help="default: 5, or 100 for noise")
    parser.add_argument("--trials", type=int, help="default: 60, or 200 for noise")
    parser.add_argument("--jobs", type=int, default=-1, help="with 1, CPU time is measured")
    parser.add_argument("--searches", nargs="+", choices=_SEARCHES, default=_SEARCHES)
    parser.add_argument("--record", type=Path, help="a JSON file that keeps each search's figures")
    options.add_data_dir(parser)
    arguments = parser.parse_args()
    suite, seeds, trials = {"rivals": (rivals, 5, 60), "noise": (noise, 100, 200)}[arguments.suite]
    arguments.seeds, arguments.trials = arguments.seeds or seeds, arguments.trials or trials
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    suite(arguments)


if __name__ == "__main__":
    _main()
