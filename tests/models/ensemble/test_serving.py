"""The predictor that runs is the one that was certified, whoever asks it and however."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
import pandas as pd
import pytest

from boundlab import CertifiedClassifier

SOURCE = np.random.default_rng(0)
GRADE, WAITED = SOURCE.integers(1, 7, 240), SOURCE.integers(0, 7200, 240)
Y = (GRADE % 2 == 1) | (WAITED > 5400)
X = pd.DataFrame(
    {
        "line": np.arange(240),
        "grade": pd.Categorical(GRADE),
        "waited": pd.to_timedelta(WAITED, "s"),
        "amount": SOURCE.random(240).astype(str),
    }
)


def fit(_=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return CertifiedClassifier(trials=1, minutes=0.3, fresh_draws=False).fit(X, Y)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_a_gap_that_turns_whole_categories_into_floats_spoils_no_other_row(model):
    later = X.assign(grade=pd.Categorical(np.where(np.arange(240) == 0, np.nan, GRADE)))
    assert (model.predict(later)[1:] != Y[1:]).mean() < float(model.certificate_) < 0.2


def test_a_duration_is_learnt_from_in_any_unit(model):
    in_milliseconds = X.assign(waited=X["waited"].dt.as_unit("ms"))
    assert model.predict(in_milliseconds)[(GRADE % 2 == 0) & (WAITED > 6000)].all()


def test_columns_that_are_left_out_and_values_never_seen_are_named(model):
    said = " ".join(model.summary_["warnings"])
    assert "row number, which says nothing of a new row: 'line'" in said and "'amount'" not in said
    with pytest.warns(UserWarning, match="In 2 of 2 rows, 'grade' holds a value that the model never saw"):
        model.predict(X[:2].assign(grade=[8, 9]))


def test_threads_get_the_answers_and_the_fits_of_one_thread(model):
    alone = model.predict_proba(X)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: model.predict_proba(X), range(60)))
        answers += [other.predict_proba(X) for other in list(pool.map(fit, range(2)))]
    assert all(np.array_equal(answer, alone) for answer in answers)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), alone)


def test_a_lone_row_meets_one_draw_with_a_seed_and_new_ones_when_served(model):
    served = copy(model).set_params(fresh_draws=True)
    for asked, distinct in ((model, 1), (served, 5)):
        assert len({asked.predict_proba(X[:1]).tobytes() for _ in range(5)}) == distinct
