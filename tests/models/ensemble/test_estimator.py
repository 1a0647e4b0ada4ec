import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from boundlab import CertifiedClassifier, load
from boundlab.bounds import Certificate
from boundlab.bounds.promise import majority_warning
from boundlab.models.tabular.diagnostics import column_warnings
from boundlab.models.tabular.preprocessing import Preprocessing

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore:The (certificate|rows)", "ignore:With a seed", "ignore:This is attempt")
@parametrize_with_checks([CertifiedClassifier(trials=1, minutes=0.01, fresh_draws=False)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted(table):
    return CertifiedClassifier().fit(table.iloc[:300, :-1], table["label"][:300])


def test_a_frame_with_text_and_gaps_gets_a_useful_certificate_with_no_settings(fitted, table):
    assert isinstance(fitted.certificate_, Certificate) and not fitted.summary_["warnings"]
    new = table[300:].assign(kind="never seen")
    assert 1 - fitted.score(new.iloc[:, :-1], new["label"]) < float(fitted.certificate_) < 0.2
    assert pickle.loads(pickle.dumps(fitted)).score(new.iloc[:, :-1], new["label"]) > 0.85


def test_each_row_meets_weights_of_its_own_even_if_rows_come_one_at_a_time(fitted):
    row = pd.DataFrame({"a": [0.1], "b": -0.1, "c": 0.0, "kind": "red"})
    together = fitted.predict_proba(pd.concat([row] * 200))[:, 0]
    alone = [fitted.predict_proba(row.assign(a=0.1 + step * 1e-6))[0, 0] for step in range(30)]
    assert len(set(together)) > 190 and 0.5 < np.std(alone) / together.std() < 2


@pytest.mark.parametrize(
    "bad", [{"confidence": 96.5}, {"minutes": 0}, {"trials": 0}, {"image_shape": (1, 2, 2)}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        CertifiedClassifier(**bad).fit(np.eye(20), np.arange(20) % 2)


def quick(**options):
    return CertifiedClassifier(trials=1, minutes=0.05, **options)


def test_it_draws_afresh_whatever_its_random_state_and_a_seed_says_what_it_gives_up(fitted, table):
    X, y = table.iloc[:100, :-1], table["label"][:100]
    assert not np.array_equal(fitted.predict_proba(X), fitted.predict_proba(X))
    with pytest.warns(UserWarning, match=r"only on average over seeds.*fresh_draws=True"):
        seeded = quick(fresh_draws=False).fit(X, y)
    assert np.array_equal(seeded.predict_proba(X), seeded.predict_proba(X))


@pytest.mark.parametrize("predictor", ["stochastic", "fixed"])
def test_later_fits_to_one_table_pay_and_the_same_model_again_is_free(predictor, table):
    X, y = table.iloc[:100, :-1], table["label"][:100]
    first = quick(predictor=predictor).fit(X, y).summary_
    with pytest.warns(UserWarning, match="This is attempt"):
        later = [
            quick(predictor=predictor, random_state=seed).fit(X[::-1], y[::-1]).summary_ for seed in (1, 2)
        ]
    again = quick(predictor=predictor).fit(X, y).summary_
    assert [(s["attempt"], s["confidence"]) for s in (first, *later)] == [(1, 0.965), (2, 0.93), (3, 0.93)]
    spent = [
        s["claims"][0]["delta"] if "claims" in s else s["delta"] + s["delta_mc"] for s in (first, *later)
    ]
    assert spent == pytest.approx([spent[0], spent[0] / 2, spent[0] / 6]) and spent[0] <= 0.035
    assert (again["attempt"], again["certificate"]) == (1, first["certificate"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_edited_preprocess_pays_though_it_changes_no_row_of_the_prior(table):
    X, y, flipped = table[["a", "b"]][:100], table["label"][:100], []

    def step(rows):
        return rows.mask(rows.isin(flipped), -rows)

    model = quick(preprocess=FunctionTransformer(step))
    assert [model.fit(X, y).summary_["attempt"] for _ in range(2)] == [1, 1]
    flipped += X["a"].iloc[model._certified.split.certification].tolist()
    assert model.fit(X, y).summary_["attempt"] == 2


def test_a_selector_given_as_preprocess_proves_nothing_of_coin_flips_and_is_saved(tmp_path):
    source = np.random.default_rng(0)
    X, y = source.normal(size=(100, 1000)), source.integers(2, size=100)
    with pytest.warns(UserWarning, match="no better than"):
        model = quick(preprocess=SelectKBest(k=20), predictor="fixed").fit(X, y)
    assert float(model.certificate_) > 0.5
    model.save(tmp_path)
    assert (load(tmp_path).predict(X) == model.predict(X)).all()


def test_a_transformer_that_no_bundle_can_hold_still_predicts(table, tmp_path):
    X, y = table[["a", "b"]][:100], table["label"][:100]
    with pytest.warns(UserWarning, match="cannot be saved"):
        model = quick(
            preprocess=make_pipeline(FunctionTransformer(lambda t: t[["a"]] + t[["b"]].values))
        ).fit(X, y)
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match="preprocess holds"):
        model.save(tmp_path)


def test_it_scores_the_rows_that_it_answers():
    source = np.random.default_rng(0)
    X = source.normal(size=(800, 1))
    y = 3 * X[:, 0] + source.normal(size=800) > 0
    model, weights = quick(require="error<=0.08").fit(X, y), source.random(800)
    said = model.predict(X)
    answered = np.array([label is not None for label in said])
    right = said[answered].astype(bool) == y[answered]
    assert 0 < answered.mean() < 1 and model.score(X, y) == pytest.approx(right.mean())
    assert model.score(X, y, weights) == pytest.approx(np.average(right, weights=weights[answered]))
    assert model.score(X[~answered], y[~answered]) == 0


def test_rows_in_time_order_get_a_back_test_unless_the_user_vouches(table):
    X, y = table[["a", "b"]].assign(day=pd.date_range("2020-01-01", periods=400)), table["label"]
    with pytest.raises(ValueError, match=r"need a fixed model.*'day'.*Drop predictor='stochastic'"):
        quick(predictor="stochastic").fit(X, y)
    with pytest.warns(UserWarning, match=r"back-test.*independent=True"):
        assert quick().fit(X, y).result_.reading == "back-test"
    with warnings.catch_warnings(action="ignore"):
        assert "vouches" in quick(independent=True).fit(X, y).result_.promise


def test_it_needs_no_platform():
    code = "import sys, numpy, boundlab; x = numpy.random.default_rng(0).random((30, 1))\n"
    code += "boundlab.CertifiedClassifier(trials=1, minutes=0.01).fit(x, x[:, 0] > 0.5)\n"
    code += "print({'ray', 'mlflow'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("column", "sign"), [("id", "Left out as an identifier"), ("line", "the row numbers")]
)
def test_columns_that_number_the_rows_get_a_warning(column, sign):
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=600), column: np.arange(600)})
    assert sign in " ".join(column_warnings(frame, Preprocessing.fit(frame)))


def test_a_certificate_above_the_majority_class_gets_a_warning():
    assert majority_warning({"certificate": 0.5, "majority_error": 0.5})
    assert not majority_warning({"certificate": 0.4, "majority_error": 0.5})
