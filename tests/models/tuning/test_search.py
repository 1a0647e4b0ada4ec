"""`CertifiedSearchCV`, against scikit-learn's own cross-validation and SciPy's exact bounds."""

import time

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from scipy.stats import beta, loguniform, randint
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from boundlab import CertifiedSearchCV, audit, load, monitor
from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.results.page import result_page
from boundlab.models.tuning import race
from study.api import housekeeping
from study.bundles.verify import verify
from study.cluster import nearby
from study.fit import tune
from study.results import load_results, load_runs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Spy(ClassifierMixin, BaseEstimator):
    """It notes the first column of each fit's rows, and answers by the second."""

    def __init__(self, level=0.0, fault=None):
        self.level, self.fault = level, fault

    def fit(self, X, y):
        if self.fault == "raises":
            FITS.append(None)
            raise ArithmeticError("no good")
        if self.fault == "killed" and len(FITS) == 9:
            FITS.append(None)
            raise KeyboardInterrupt
        end = time.monotonic() + 60
        while self.fault == "hangs" and time.monotonic() < end:  # busy, or the watchdog might end it first
            pass
        FITS.append(seen := np.asarray(X)[:, 0])
        self.classes_, self.seen_ = np.unique(y), seen
        return self

    def predict(self, X):
        return np.asarray(X)[:, 1] > self.level

    def score(self, X, y):
        SCORED.append((self.seen_, np.asarray(X)[:, 0]))
        return np.nan if self.fault == "nan" else super().score(X, y)


FITS, SCORED = [], []


@pytest.fixture
def rows():
    FITS.clear()
    SCORED.clear()
    X = np.random.default_rng(0).normal(size=(300, 2))
    return X, X[:, 1] + 0.3 * X[:, 0] > 0


def held_out(search):
    return search.result_.evidence.rows


@pytest.mark.slow
@parametrize_with_checks(
    [
        CertifiedSearchCV(GaussianNB(), {}, cv=2, independent=True),
        CertifiedSearchCV(Ridge(), {}, cv=2, independent=True),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_pipeline_is_tuned_as_scikit_learn_would_score_it_and_gets_the_exact_bound(
    table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    X, y = table.iloc[:, :-1], table["label"]
    encode = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
    )
    pipeline = Pipeline([("encode", encode), ("model", LogisticRegression(C=1e-6))])
    spaces = [
        {"model__C": loguniform(1e-5, 10)},
        {"model": [DecisionTreeClassifier()], "model__max_depth": randint(1, 3)},
        {
            "model": [RidgeClassifier()],
            "model__alpha": FloatDistribution(1, 9),
            "model__max_iter": IntDistribution(50, 60),
        },
    ]
    search = CertifiedSearchCV(pipeline, spaces, n_trials=20, cv=KFold(4), independent=True).fit(X, y)
    assert not list(tmp_path.iterdir())
    held, results = held_out(search), pd.DataFrame(search.cv_results_)
    learning, winner = (X.drop(held), y.drop(held)), clone(pipeline).set_params(**search.best_params_)
    assert search.best_score_ == pytest.approx(cross_val_score(winner, *learning, cv=KFold(4)).mean())
    default = cross_val_score(pipeline, *learning, cv=KFold(4)).mean()
    assert search.summary_["default_score"] == pytest.approx(default) == results["mean_test_score"][0]
    assert search.best_score_ == results["mean_test_score"].max() > default + 0.2
    assert len(results) == 20 and results["n_folds"].sum() < 45 and not results["failure"].any()
    said = winner.fit(*learning).predict(X)
    assert (said == search.predict(X)).all() and (said == search.best_estimator_.predict(X)).all()
    wrong = (said != y)[held].sum()
    assert search.certificate_ == pytest.approx(beta.ppf(0.965, wrong + 1, len(held) - wrong))
    assert "Score of the defaults" in result_page(search.result_)
    with pytest.warns(UserWarning, match="refuses 1 of 3 rows"):
        assert search.predict(X[:3].assign(kind=["red", "mauve", "red"]))[1] == learning[1].mode()[0]


def test_no_fit_sees_a_held_out_row_and_only_another_search_pays_again(rows):
    X, y = rows
    search = CertifiedSearchCV(Spy(), {"level": {"low": -1, "high": 1}}, n_trials=12).fit(X, y)
    assert not np.isin(X[held_out(search), 0], np.concatenate(FITS)).any()
    assert len(FITS[-1]) + len(held_out(search)) == len(X)
    assert clone(search).fit(X, y).certificate_ == search.certificate_
    longer = clone(search).set_params(n_trials=13).fit(X, y)
    assert longer.summary_["attempt"] == 2 and longer.certificate_ > search.certificate_


def test_an_edited_step_pays_though_both_trees_have_learnt_their_rows_by_heart(rows):
    """As in a notebook: the function keeps its name, so the two searches ask for the same."""
    first, second = (
        CertifiedSearchCV(make_pipeline(FunctionTransformer(step), DecisionTreeClassifier()), {}).fit(*rows)
        for step in (lambda X: X[:, :1], lambda X: X[:, 1:])
    )
    assert second.certificate_ < first.certificate_
    assert (first.summary_["attempt"], second.summary_["attempt"]) == (1, 2)


def test_selecting_among_many_columns_of_noise_proves_nothing():
    source = np.random.default_rng(0)
    X, y = source.normal(size=(100, 500)), source.integers(2, size=100)
    space = {"selectkbest__k": randint(5, 50)}
    search = CertifiedSearchCV(make_pipeline(SelectKBest(), GaussianNB()), space, n_trials=10).fit(X, y)
    assert search.certificate_ > 0.5


@pytest.mark.parametrize("reading", ["group", "time"])
def test_folds_respect_groups_and_time_whatever_cv_says(rows, reading):
    X, y = rows
    unit = np.random.default_rng(1).integers(40, size=len(X))
    table = pd.DataFrame({"copy": unit + 0.5, "x": X[:, 1], "unit": unit})
    search = CertifiedSearchCV(Spy(), {"level": [0.1]}, cv=KFold(3, shuffle=True), **{reading: "unit"})
    assert "others took their place" in search.fit(table, y).summary_["warnings"][-1]
    assert len(SCORED) == 7  # two trials, and the held-out rows
    for learnt, scored in SCORED:
        assert learnt.max() < scored.min() if reading == "time" else not np.isin(scored, learnt).any()


def test_a_trial_that_raises_hangs_or_scores_nan_fails_alone(rows, monkeypatch):
    monkeypatch.setenv("BOUNDLAB_HANG_SECONDS", "1")
    monkeypatch.setattr(race, "_SLOWER", 0)
    results = CertifiedSearchCV(Spy(), {"fault": ["raises", "hangs", "nan"]}).fit(*rows).cv_results_
    assert dict(zip(results["param_fault"], results["failure"], strict=True)) == {
        None: None,
        "raises": "ArithmeticError: no good",
        "hangs": "it was still running after 1 s",
        "nan": "its score is nan",
    }
    with pytest.raises(InputError, match="every trial failed, the first with ArithmeticError: no good"):
        CertifiedSearchCV(Spy(fault="raises"), {"level": [1, 2]}).fit(*rows)


@pytest.mark.slow
def test_a_few_processes_find_what_one_does(rows, monkeypatch, caplog):
    class Own(RidgeClassifier):
        """It travels whole, as a notebook's class does."""

    monkeypatch.setattr(tune, "_PROCESS_START_SECONDS", 0)
    monkeypatch.setattr(tune, "RAY_START_SECONDS", 1e9)
    for module in (tune, nearby):
        monkeypatch.setattr(module, "usable_cpus", lambda: 2)
    monkeypatch.setenv("RAY_ADDRESS", "")
    caplog.set_level("INFO", "study")
    search = CertifiedSearchCV(Own(), {"alpha": loguniform(1, 1e4)}, n_trials=14)
    one, two = (clone(search).set_params(n_jobs=jobs).fit(*rows) for jobs in (1, -1))
    assert "on 2 processes" in caplog.text
    assert one.summary_["leaders"] == two.summary_["leaders"] and one.certificate_ == two.certificate_


@pytest.mark.parametrize(
    ("estimator", "space", "options", "message"),
    [
        (Spy(), {"levle": [1]}, {}, "Did you mean 'level'"),
        (make_pipeline(Spy()), {"level": [1]}, {}, "Did you mean 'spy__level'"),
        (Spy(), {"level": {"low": 2, "high": 1}}, {}, "low must be below high"),
        (Spy(), {}, {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        (Spy(), {}, {"claims": ["within:1"]}, "are for quantities"),
        (Ridge(), {}, {"coverage": 0.999}, "coverage=0.999 needs"),
        (SelectKBest(), {}, {}, "is neither"),
    ],
)
def test_bad_input_is_refused_before_any_trial(rows, estimator, space, options, message):
    with pytest.raises(InputError, match=message):
        CertifiedSearchCV(estimator, space, **options).fit(*rows)
    assert not FITS


def test_a_model_whose_answer_depends_on_other_rows_gets_no_bound(rows):
    centred = make_pipeline(FunctionTransformer(lambda X: X - X.mean(0)), GaussianNB())
    with pytest.raises(InputError, match="otherwise alone than among others"):
        CertifiedSearchCV(centred, {}).fit(*rows)


def test_a_killed_search_goes_on_with_nothing_fitted_or_logged_twice(rows, tmp_path):
    search = CertifiedSearchCV(
        Spy(fault="killed"), {"level": {"low": -1, "high": 1}}, n_trials=9, runs=tmp_path
    )
    with pytest.raises(KeyboardInterrupt):
        search.fit(*rows)
    assert search.fit(*rows).summary_["fits"] == len(FITS) - 2  # the killed one, and the winner's last
    logged = load_runs("tune-table", tmp_path)["validation_score"]
    assert logged.count() == 9 and logged.max() == pytest.approx(search.best_score_)
    assert clone(search).set_params(runs=None).fit(*rows).best_params_ == search.best_params_


def test_trials_that_met_only_some_folds_are_counted_as_stopped_early(rows, tmp_path):
    met = []
    for cv in (3, 5):  # a whole trial of the first search is no early stop of the second
        search = CertifiedSearchCV(Spy(), {"level": {"low": -1, "high": 1}}, n_trials=9, cv=cv, runs=tmp_path)
        met += [folds == cv for folds in search.fit(*rows).cv_results_["n_folds"]]
    results = load_results("tune-table", tmp_path)
    counts, [listed] = results.tally(results.scales[0]), housekeeping.listed(tmp_path)
    assert counts["pruned"] == listed["pruned"] == met.count(False) > 0
    assert counts["finished"] == listed["finished"] == met.count(True) + 2  # with the two results


def test_texts_weights_and_several_scores_go_where_scikit_learn_sends_them():
    source = np.random.default_rng(0)
    y = source.random(200) < 0.5
    texts = [f"{'good' if each else 'bad'} {source.integers(1e9)}" for each in y]
    search = CertifiedSearchCV(
        make_pipeline(CountVectorizer(), MultinomialNB()),
        {"multinomialnb__alpha": [0.1]},
        scoring=["accuracy", "roc_auc"],
        refit="roc_auc",
        cv=2,
    ).fit(texts, y, multinomialnb__sample_weight=np.full(200, 2))
    assert search.best_estimator_[-1].class_count_.sum() == 2 * 120
    assert search.predict(["good", "bad"]).tolist() == [True, False] and search.score(texts, y) == 1
    assert {"mean_test_accuracy", "rank_test_roc_auc"} <= search.cv_results_.keys()


def test_a_regressor_keeps_its_coverage_and_is_verified_and_monitored(tmp_path):
    source = np.random.default_rng(0)
    table = pd.DataFrame(source.normal(size=(3500, 2)).round(4), columns=["a", "b"])
    table["y"] = (3 * table["a"] + source.normal(size=len(table))).round(4)
    first, later = table[:500], table[500:]
    search = CertifiedSearchCV(Ridge(), {"alpha": [0.1, 1e4]}, coverage=0.9).fit(
        first[["a", "b"]], first["y"]
    )
    search.save(bundle := tmp_path / "bundle")
    first.to_csv(tmp_path / "t.csv", index=False)
    assert not verify(bundle, str(tmp_path / "t.csv")).failed
    said = load(bundle).predict_table(later)
    assert 0.9 < later["y"].between(said["lower"].to_numpy(), said["upper"].to_numpy()).mean() < 0.98
    assert np.abs(said["prediction"] - later["y"].to_numpy()).mean() < search.certificate_ < 1.2
    assert not audit(search, later[["a", "b"]][:300], later["y"][:300]).contradicted
    assert monitor(bundle, later[:300].assign(y=later["y"] + 5), log=tmp_path / "log").alarm


def test_lightgbm_is_tuned_saved_served_and_verified(command, table, tmp_path, monkeypatch):
    import mlflow.pyfunc

    monkeypatch.chdir(tmp_path)
    table[:300].to_csv("t.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "{learning_rate: [1e-1, 0.3], n_estimators: {low: 5, high: 20}, verbose: -1}"
    )
    asked = "--estimator lightgbm:LGBMClassifier --space s.yaml --trials 4 --require recall:yes>=0.8 --out b"
    done = command("study.tune", "t.csv", *asked.split(), cwd=tmp_path, env={"RAY_ADDRESS": ""})
    assert "on this process" in done.stderr and "export BOUNDLAB_TRUST=lightgbm" in done.stdout
    with pytest.raises(InputError, match=r"lightgbm\.basic\.Booster"):
        load("b")
    model, new = load("b", trust=["lightgbm"]), table[300:]
    said = model.predict(new)
    assert ((said == "yes") == (model.predict_proba(new)[:, 1] >= model.summary_["threshold"])).all()
    monkeypatch.setenv("BOUNDLAB_TRUST", "lightgbm")
    assert (mlflow.pyfunc.load_model("b").predict(new.astype(str)) == said).all()
    assert not verify(tmp_path / "b", "t.csv").failed
    assert not monitor("b", new, log="log").alarm
    bundle = Bundle.read(tmp_path / "b")
    bundle["model.json"]["versions"]["lightgbm"] = "1.0"
    bundle["evidence.safetensors"]["score"] = bundle["evidence.safetensors"]["score"] ** 2
    bundle.write(tmp_path / "other")
    found = verify(tmp_path / "other", "t.csv")
    assert "saved with lightgbm 1.0" in " ".join(found.warnings) and "not those that were" in found.failed[-1]


def test_an_estimator_is_no_family(run):
    with pytest.raises(InputError, match="Use `boundlab tune`"):
        run({"C": [1, 2]}, {"family": "sklearn.svm:SVC"})
