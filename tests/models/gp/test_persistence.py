import json

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from boundlab.models.gp.cost import Speed
from boundlab.models.gp.methods import METHODS
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.settings import FitSettings
from boundlab.models.gp.time_plan import plan_fit

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(130, 2)), RANDOM.normal(size=(9, 2))
Y = 50 + 10 * np.sin(2 * X[:, 0]) + RANDOM.normal(size=len(X))


def process(method, **settings):
    return GaussianProcess(X, Y, FitSettings(method, **settings))


def exact_lml(learnt):
    kernel = learnt["outputscale"] * Matern(learnt["lengthscales"], nu=1.5)
    oracle = GaussianProcessRegressor(kernel, alpha=learnt["noise"], optimizer=None)
    oracle.fit((X - X.mean(0)) / X.std(0), (Y - Y.mean()) / Y.std() - learnt["mean"])
    return oracle.log_marginal_likelihood_value_


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_predicts_and_brackets_as_it_did(method):
    model = process(method, n_inducing=8, n_neighbours=3, max_iter=3, random_state=7).fit()
    saved = SavedGP.of(model)
    saved = SavedGP(json.loads(json.dumps(saved.settings)), X, Y, saved.arrays)
    expected = model.predict(NEW)
    np.testing.assert_allclose(saved.predictor().predict(NEW), expected, rtol=1e-9)
    redone = saved.redone()
    assert (redone.lml_lower, redone.lml_upper) == pytest.approx((model.lml_lower, model.lml_upper), abs=1e-8)
    assert redone.lml_lower <= exact_lml(saved.settings) <= redone.lml_upper
    assert saved.differences(redone) == []


def test_solves_that_are_cut_short_still_give_a_bracket():
    model = process("cglb", n_inducing=4, max_iter=5)
    hurried = model.fit(late=lambda: True)
    assert not any(entry["cg_steps"] for entry in hurried.history)
    assert hurried.lml_lower < exact_lml(SavedGP.of(hurried).settings) < hurried.lml_upper


def test_neighbours_that_would_break_the_bound_are_refused():
    saved = SavedGP.of(process("neighbour", n_inducing=4, n_neighbours=2, max_iter=0).fit())
    saved.arrays["neighbours"][5, 0] = 5
    with pytest.raises(ValueError, match="must come before"):
        saved.redone()


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_a_plan_keeps_to_its_time_by_taking_fewer_rows(method):
    pace = Speed(entry=5e-9, multiply_add=5e-11)
    plans = [plan_fit(pace, method, 200_000, 0, seconds) for seconds in (60, 300, 10**8)]
    assert 2500 <= plans[0].rows <= plans[1].rows <= plans[2].rows == 200_000 > plans[0].rows
    assert plans[0].training < plans[0].solving < 60 - pace.bracket(plans[0].method, plans[0].rows)
    assert plan_fit(pace, method, 2000, 0, 0).rows == 2000
