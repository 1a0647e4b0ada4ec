"""Joint predictions and the brackets on each one, against dense algebra and 50-digit arithmetic."""

import warnings

import mpmath
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

from boundlab import GPRegressor, load
from boundlab.models.bundle import Bundle
from boundlab.models.gp import fused
from boundlab.models.gp.kernels import named_kernel
from boundlab.models.gp.methods import KERNELS, METHODS
from study.bundles.predicting import predict
from tests.models.gp.problems import make_data
from tests.models.gp.test_rounding import bursts, kernel_for, precise_covariance

pytestmark = pytest.mark.filterwarnings("ignore:.*(far outside|not proved|bracket still holds)")

SHAPES = {
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "rbf": lambda r: np.exp(-(r**2) / 2),
}
NO_ROOM = 1  # MiB, in which no Cholesky factor fits


def case(name, noise, method="neighbour", rows=60, **options):
    """Return a model of rows with repeats, new rows with repeats and far ones, and their exact answers."""
    random = np.random.default_rng(list(SHAPES).index(name))
    x, y = make_data(rows, noise=noise**0.5)
    x[:6], y[:6] = x[6:12], y[6:12] + noise**0.5 * random.normal(size=6)
    x, y = 5 + 3 * x, 40 * y - 7
    new = 5 + 3 * random.normal(size=(12, 3))
    new = np.concatenate([new, new[:2], x[5:8], 4 * new[:2], 1000 * new[:1]])
    kernel, scales = named_kernel(name, 3), random.uniform(1, 3, 3)
    kernel.base_kernel.lengthscale = scales
    options = {"n_inducing": 6, "n_neighbours": 2, "max_iter": 0, "independent": True} | options
    model = GPRegressor(method, kernel=kernel, noise=noise, mean=0.2, **options).fit(x, y)

    scaled = np.concatenate([x, new]) / x.std(0) / kernel.base_kernel.lengthscale.detach().numpy()
    joint = SHAPES[name](cdist(scaled, scaled)) + noise * np.eye(len(scaled))
    weights, level = np.linalg.solve(joint[:rows, :rows], joint[:rows, rows:]), y.mean() + 0.2 * y.std()
    covariance = y.var() * (joint[rows:, rows:] - joint[rows:, :rows] @ weights)
    return model, new, level + (y - level) @ weights, covariance


def widths(ends, mean, std):
    """Check that the brackets hold, and return how wide they are."""
    assert ((ends["mean_lower"] <= mean) & (mean <= ends["mean_upper"])).all()
    assert ((ends["std_lower"] <= std) & (std <= ends["std_upper"])).all()
    found = np.maximum(ends["mean_upper"] - ends["mean_lower"], ends["std_upper"] - ends["std_lower"])
    return found / ends["std_lower"]


@pytest.mark.parametrize("noise", [1e-6, 0.1])
@pytest.mark.parametrize("name", KERNELS)
def test_the_neighbour_covariance_is_never_below_the_exact_one(name, noise):
    model, new, _, exact = case(name, noise, memory_mib=NO_ROOM)
    (mean, covariance), (alone, std) = model.predict(new, return_cov=True), model.predict(new, True)
    assert np.array_equal(mean, alone) and np.array_equal(covariance, covariance.T)
    rounding = model.target_scale_**2 * (1e-6 if name == "matern12" else 1e-9)
    np.testing.assert_allclose(covariance.diagonal(), std**2, rtol=1e-5, atol=rounding)
    excess = np.linalg.eigvalsh(covariance - exact)
    assert excess.min() > -rounding and excess.max() > 10 * rounding
    assert np.linalg.eigvalsh(covariance).min() > 0


@pytest.mark.parametrize("memory", [NO_ROOM, 1024])
@pytest.mark.parametrize("noise", [1e-6, 0.1])
@pytest.mark.parametrize("name", KERNELS)
def test_the_brackets_hold_at_every_step_and_say_when_they_are_wide(name, noise, memory):
    model, new, mean, exact = case(
        name, noise, memory_mib=memory, max_cg_steps=3, n_inducing=30, n_neighbours=8
    )
    for steps, tolerance in [(0, 0.01), (2, 0.01), (8, 1e-12), (200, 0.3), (200, 0.01)]:
        with warnings.catch_warnings(record=True, action="always") as said:
            ends = model.predict_bounds(new, tolerance, max_steps=steps)
        wide = widths(ends, mean, exact.diagonal() ** 0.5) > tolerance
        counts = [int(str(each.message).split()[0]) for each in said if "wider than" in str(each.message)]
        assert counts == ([wide.sum()] if wide.any() else [])
        assert any("not proved" in str(each.message) for each in said) == (name in ("matern12", "matern52"))
        if steps == 200 and (name, noise) != ("matern12", 1e-6):  # whose entries keep only half their digits
            assert not wide[:-1].any()
        elif steps == 0 and memory == NO_ROOM and noise < 0.1:
            assert wide.any()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_and_its_bundle_predict_jointly(method, tmp_path):
    model, new, mean, exact = case("matern32", 0.02, method, n_inducing=60)
    np.testing.assert_allclose(model.predict(new, return_cov=True)[1], exact, atol=1e-3)

    model, new, mean, exact = case("matern32", 0.02, method, memory_mib=NO_ROOM)
    model.save(tmp_path / "b")
    _, covariance = model.predict(new, return_cov=True)
    np.testing.assert_allclose(covariance.diagonal(), model.predict(new, True)[1] ** 2, rtol=1e-6)
    for each in (model, load(tmp_path / "b")):
        np.testing.assert_allclose(each.sample_y(new, 2, 1), model.sample_y(new, 2, 1), rtol=1e-6)
        assert widths(each.predict_bounds(new), mean, exact.diagonal() ** 0.5).max() <= 0.01


def test_many_rows_take_several_strips_and_blocks():
    model, new, mean, exact = case("matern32", 0.02, rows=300, n_neighbours=8, memory_mib=NO_ROOM)
    many = np.tile(new, (13, 1))
    found = model.predict(many, return_cov=True)[1]
    np.testing.assert_allclose(found[-20:, -20:], model.predict(new, return_cov=True)[1], atol=1e-6)
    assert (
        widths(model.predict_bounds(many), np.tile(mean, 13), np.tile(exact.diagonal(), 13) ** 0.5).max()
        <= 0.01
    )


@pytest.mark.parametrize("compiled_from", [1, 1000])
def test_a_factor_of_several_bands_gives_the_brackets(compiled_from, monkeypatch):
    model, new, mean, exact = case("matern32", 1e-4, rows=403)
    monkeypatch.setattr(fused, "_LEAST_ROWS", compiled_from)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    ends = model.predict_bounds(np.tile(new[:-1], (6, 1)), max_steps=0)
    assert widths(ends, np.tile(mean[:-1], 6), np.tile(exact.diagonal()[:-1], 6) ** 0.5).max() < 1e-4


def test_samples_have_the_mean_and_the_covariance():
    model, new, _, _ = case("matern32", 0.02)
    (mean, covariance), draws = model.predict(new, return_cov=True), model.sample_y(new, 20_000)
    white = np.linalg.solve(np.linalg.cholesky(covariance), draws - mean[:, None])
    np.testing.assert_allclose(white @ white.T / 20_000, np.eye(len(new)), atol=0.04)
    assert not np.array_equal(model.sample_y(new, random_state=1), model.sample_y(new))


@pytest.mark.parametrize("seed", range(4))
def test_the_brackets_hold_for_clusters_huge_offsets_and_tiny_noise(seed):
    x, y = bursts(seed, 10 ** (2 + 2 * seed), [0, 1.7e9, -1e12, 0][seed], 1 + seed % 2, each=5)
    new = np.concatenate([x[:2], x[::7] + 3, 1e30 + x[:1]])
    kernel, n, y = kernel_for(x, 60), len(x), y + 1e6 * (seed % 2)
    with mpmath.workdps(50):
        lengths = kernel.base_kernel.lengthscale.detach().numpy()[0] * x.std(0)
        joint = precise_covariance(np.concatenate([x, new]), lengths, kernel.outputscale.item())
        joint += 1e-6 * mpmath.eye(len(joint))
        weights = joint[n:, :n] * joint[:n, :n] ** -1
        mean = np.array(list(weights * mpmath.matrix((y - y.mean()).tolist()) + y.mean()))
        left = joint[n:, n:] - weights * joint[:n, n:]
        std = np.array([mpmath.sqrt(left[i, i]) * y.std() for i in range(len(new))])
    for memory in (NO_ROOM, 1024):
        model = GPRegressor("neighbour", kernel=kernel, noise=1e-6, max_iter=0, memory_mib=memory).fit(x, y)
        with pytest.warns(UserWarning, match="wider than"):
            assert widths(model.predict_bounds(new, 1e-14), mean, std)[:-1].max() < 0.01


def test_bad_requests_are_refused():
    model, new, _, _ = case("rbf", 0.1, "exact")
    for message, request in {
        "not both": lambda: model.predict(new, True, True),
        "at most 5,000 rows": lambda: model.predict(np.zeros((5001, 3)), return_cov=True),
        "X has 5,001": lambda: model.sample_y(np.zeros((5001, 3))),
        "n_samples must": lambda: model.sample_y(new, 0),
        "tolerance must": lambda: model.predict_bounds(new, np.nan),
        "max_steps must": lambda: model.predict_bounds(new, max_steps=-1),
    }.items():
        with pytest.raises(ValueError, match=message):
            request()


def test_a_file_gets_its_brackets(tmp_path):
    model, new, mean, exact = case("matern32", 0.02, "sgpr")
    model.save(tmp_path / "b")
    names = load(tmp_path / "b").preprocessing.numbers.columns
    pd.DataFrame(new, columns=names).to_csv(tmp_path / "new.csv", index=False)
    [found] = predict(Bundle.read(tmp_path / "b"), tmp_path / "new.csv", bounds=True)
    assert list(found)[:2] == ["prediction", "std"]
    assert widths(found, mean, exact.diagonal() ** 0.5).max() <= 0.01
