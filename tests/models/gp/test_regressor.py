import subprocess
import sys

import numpy as np
import pytest
import torch
from gpytorch import kernels
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from boundlab import GPRegressor
from boundlab.models.gp.methods import METHODS
from tests.models.gp.problems import KERNELS, make_data, make_kernel

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = make_data(40)

AWKWARD = {
    "repeated rows": (np.tile(X[:4], (10, 1)), Y),
    "one row many times": (np.ones((20, 2)), Y[:20]),
    "constant column": (np.c_[X, np.full(40, 0.1)], Y),
    "constant target": (X, np.full(40, 0.1)),
    "zero target": (X, np.zeros(40)),
    "noise-free target": (X, X @ [1.0, 2.0, 3.0]),
    "one row": (X[:1], Y[:1]),
    "float32": (X.astype(np.float32), Y.astype(np.float32)),
    "huge": (1e300 * X, 1e300 * Y),
    "tiny": (1e-300 * X, 1e-300 * Y),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_fit(name, method):
    x, y = AWKWARD[name]
    model = GPRegressor(method, max_iter=12, n_neighbours=5, independent=True).fit(
        x, y
    )  # M = 256 is above n.
    mean, std = model.predict(x, return_std=True)
    assert -np.inf < model.lml_lower_ <= model.lml_upper_ < np.inf
    assert np.all((std > 0) & np.isfinite(std))
    assert np.all(np.abs(mean - y) <= 5 * std)


def test_a_noise_free_target_does_not_train_into_rounding_error():
    x, _ = make_data(300)
    model = GPRegressor("neighbour", n_inducing=64).fit(x, x @ [1.0, 2.0, 3.0])
    np.testing.assert_allclose(model.predict(x + 0.01), (x + 0.01) @ [1.0, 2.0, 3.0], atol=1e-3)
    assert model.lml_upper_ - model.lml_lower_ < len(x)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_units_change_nothing(scale):
    plain, scaled = (GPRegressor(max_iter=5).fit(s * (X + 7), s * (Y - 3)) for s in (1, scale))
    assert scaled.lml_exact_ == pytest.approx(plain.lml_exact_)
    np.testing.assert_allclose(
        np.divide(scaled.predict(scale * X, True), scale), plain.predict(X, True), 1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_row_far_outside_gets_the_prior(method):
    model = GPRegressor(method, max_iter=0).fit(X, Y)
    np.testing.assert_allclose(model.predict([[1e308, 0, -1e200]], True), [[0], [2**0.5]], atol=1e-9)


@pytest.mark.parametrize("name", KERNELS)
def test_any_kernel_trains_and_the_users_copy_is_untouched(name):
    kernel = make_kernel(name).float()
    before = [parameter.clone() for parameter in kernel.parameters()]
    start, model = (GPRegressor("neighbour", kernel=kernel, max_iter=n).fit(X, Y) for n in (0, 3))
    assert model.lml_lower_ > start.lml_lower_
    torch.testing.assert_close(list(kernel.parameters()), before, rtol=0, atol=0)


@pytest.mark.parametrize("method", METHODS)
def test_frozen_kernel_parameters_stay_put(method):
    kernel = make_kernel("matern32").requires_grad_(False)
    model = GPRegressor(method, kernel=kernel, max_iter=3, n_inducing=5).fit(X, Y)
    assert model.noise_ != 1
    torch.testing.assert_close(model.kernel_.state_dict(), kernel.state_dict())


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_nan_gets_a_clear_error(bad):
    for column, where in ((0, "X"), (3, "y")):
        table = np.c_[X, Y].astype(type(bad) if bad else object)
        table[5, column] = bad
        with pytest.raises(ValueError, match=f"Input {where} contains (NaN|inf)"):
            GPRegressor().fit(table[:, :3], table[:, 3])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "vecchia"}, "method must be one of 'auto', 'exact'"),
        ({"n_inducing": 0}, "n_inducing must be a whole number of at least 1"),
        ({"n_neighbours": 2.5}, "n_neighbours"),
        ({"max_iter": True}, "max_iter"),
        ({"noise": 0}, "noise must be a finite number of at least 1e-06"),
        ({"mean": -np.inf}, "mean"),
        ({"noise_guard": 1}, "noise_guard must be .* below 1"),
        ({"coverage": 95}, "coverage must be between 0 and 1"),
        ({"coverage": 0.95}, "needs 69 rows .* any coverage="),
        ({"group": "who"}, "unknown group= column"),
        ({"tol": np.nan}, "tol"),
        ({"cg_tolerance": "1"}, "cg_tolerance"),
        ({"cg_warm_start": "no"}, "cg_warm_start"),
        ({"memory_mib": 0}, "memory_mib"),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda:99"}, "no such CUDA device"),
        ({"kernel": "rbg"}, "kernel must be"),
        ({"kernel": kernels.RBFKernel(ard_num_dims=7)}, "cannot take rows of 3 columns"),
        ({"kernel": kernels.RBFKernel(batch_shape=torch.Size([2]))}, "batch_shape"),
        ({"kernel": kernels.CosineKernel()}, "not positive semi-definite"),
    ],
)
def test_bad_parameters_are_named_and_leave_no_stale_fit(parameters, message):
    model = GPRegressor(max_iter=0).fit(X, Y).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("method", ["exact", "neighbour"])
def test_a_start_with_no_cholesky_factor_recovers_and_says_so(method):
    kernel = kernels.ScaleKernel(kernels.RBFKernel()).double()
    kernel.outputscale, kernel.base_kernel.lengthscale = 1e14, 1e5
    with pytest.warns(ConvergenceWarning) as caught:
        model = GPRegressor(method, kernel=kernel, noise=1e-6, max_iter=2).fit(X, Y)
    assert any("Cholesky" in str(warning.message) for warning in caught)
    assert -np.inf < model.lml_lower_ <= model.lml_upper_


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_iter": 2}, "reached max_iter"),
        ({"max_time": 0}, "reached max_time"),
        ({"max_iter": 0, "max_cg_steps": 1, "noise": 1e-4}, "raise max_cg_steps"),
    ],
)
def test_a_fit_that_is_cut_short_says_so(parameters, message):
    with pytest.warns(ConvergenceWarning, match=message):
        GPRegressor("cglb", n_inducing=4, **parameters).fit(X, Y)


@pytest.mark.parametrize("method", ["cglb", "iterative", "neighbour"])
def test_held_out_rows_are_scored_and_choose_nothing(method):
    x, y = make_data(30, seed=1)
    plain, scored = (
        GPRegressor(method, n_inducing=6, n_neighbours=3, max_iter=9).fit(X, Y, eval_set=held_out)
        for held_out in (None, (x, y))
    )
    assert [e["objective"] for e in scored.history_] == [e["objective"] for e in plain.history_]
    assert [i for i, entry in enumerate(scored.history_[:9], 1) if "rmse" in entry] == [4, 8]
    mean, std = plain.predict(x, return_std=True)
    last = scored.history_[-1]
    assert last["rmse"] == pytest.approx(np.sqrt(np.mean((mean - y) ** 2)))
    assert last["nlpd"] == pytest.approx(np.mean(np.log(2 * np.pi * std**2) + ((mean - y) / std) ** 2) / 2)


def test_the_warm_start_saves_cg_steps():
    def steps(warm):  # a median, since one line search that goes astray can double their sum
        model = GPRegressor("cglb", n_inducing=5, max_iter=30, cg_warm_start=warm)
        return np.median([e["cg_steps"] for n in (150, 160) for e in model.fit(*make_data(n)).history_])

    assert steps(warm=True) < 0.7 * steps(warm=False)


def test_the_method_follows_the_size():
    options = {"max_iter": 0, "n_inducing": 4, "n_neighbours": 2}
    assert [GPRegressor(**options).fit(*make_data(n)).method_ for n in (50, 2501)] == ["exact", "neighbour"]


@pytest.mark.parametrize("method", ["auto", "neighbour"])
def test_scikit_learns_estimator_checks(method, monkeypatch):
    monkeypatch.setattr("boundlab.models.gp.selection._ITERATIONS", 1)  # they make hundreds of fits
    model = GPRegressor(method, max_iter=1 if method == "neighbour" else 5, n_inducing=16, n_neighbours=4)
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_importing_boundlab_is_free_and_the_regressor_needs_no_platform():
    code = (
        "import sys, boundlab; print({'torch', 'gpytorch', 'sklearn'} & {*sys.modules}); "
        "boundlab.GPRegressor(coverage=0.5).fit([[i % 7] for i in range(30)], range(30)); "
        "print({'ray', 'mlflow', 'study'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["set()", "set()"]
