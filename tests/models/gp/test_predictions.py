import numpy as np
import pytest
import torch

from boundlab import GPRegressor
from boundlab.models.gp.inducing import greedy_inducing_points
from boundlab.models.gp.methods import METHODS
from tests.models.gp.problems import KERNELS, dense_covariance, dense_prediction, make_data, make_kernel

X, Y = make_data(90)
POINTS = np.concatenate([make_data(40, seed=1)[0], X[:5]])


def predictions(method, name="matern32", noise=0.02, **options):
    kernel = make_kernel(name)
    model = GPRegressor(method, kernel=kernel, noise=noise, mean=0.2, max_iter=0, **options).fit(X, Y)
    return model, model.predict(POINTS, return_std=True), dense_prediction(kernel, noise, 0.2, X, Y, POINTS)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_exact_with_every_row_inducing(method):
    _, found, exact = predictions(method, n_inducing=90, n_neighbours=2)
    np.testing.assert_allclose(found, exact, atol=1e-5)


@pytest.mark.parametrize("method", ["sgpr", "osgpr", "cglb", "cglb-expensive"])
@torch.no_grad()
def test_sparse_formulas(method):
    model, (mean, std), (exact_mean, _) = predictions(method, n_inducing=8)
    kernel, x, points = model.kernel, torch.tensor(X), torch.tensor(POINTS)
    z = greedy_inducing_points(model.process_.problem.prior, model.process_.problem.x, 8)

    def low_rank(a, b):
        return kernel(a, z).to_dense() @ torch.linalg.solve(kernel(z).to_dense(), kernel(z, b).to_dense())

    q = low_rank(x, x) + dense_covariance(kernel, 0.02, x) - kernel(x).to_dense()
    weights = torch.linalg.solve(q, low_rank(x, points))
    variance = kernel(points, diag=True) - (weights * low_rank(x, points)).sum(0) + 0.02
    np.testing.assert_allclose(std, variance.sqrt(), atol=1e-6)
    if method.endswith("sgpr"):
        np.testing.assert_allclose(mean, 0.2 + (Y - 0.2) @ weights.numpy(), atol=1e-6)
    else:
        np.testing.assert_allclose(mean, exact_mean, atol=0.01)


@pytest.mark.parametrize("noise", [1e-5, 0.1])
@pytest.mark.parametrize("name", KERNELS)
def test_neighbour_variance_is_an_upper_bound(name, noise):
    options = {"n_inducing": 6, "n_neighbours": 2, "max_cg_steps": 2000}
    _, (_, std), (_, exact) = predictions("neighbour", name, noise, **options)
    assert np.all(std >= exact * (1 - 1e-6))


def test_neighbour_variance_is_tighter_than_cglbs():
    _, (mean, std), (exact_mean, exact) = predictions("neighbour", n_inducing=8, n_neighbours=4)
    _, (_, cglb), _ = predictions("cglb", n_inducing=8)
    assert np.abs(std - exact).mean() < np.abs(cglb - exact).mean() / 10
    np.testing.assert_allclose(mean, exact_mean, atol=0.01)


def test_lanczos_variance_is_an_upper_bound():
    (x, y), kernel = make_data(130), make_kernel("matern32")
    model = GPRegressor("iterative", kernel=kernel, noise=0.02, n_inducing=8, max_iter=0).fit(x, y)
    ratio = model.predict(POINTS, return_std=True)[1] / dense_prediction(kernel, 0.02, 0, x, y, POINTS)[1]
    assert 1 - 1e-6 <= ratio.min() <= ratio.mean() < 1.25


@pytest.mark.parametrize("method", METHODS)
def test_the_memory_budget_changes_no_result(method):
    x, y = make_data(250)
    small, large = (
        GPRegressor(method, n_inducing=8, n_neighbours=4, max_iter=0, memory_mib=size).fit(x, y)
        for size in (1, 1024)
    )
    assert small.lml_lower_ == pytest.approx(large.lml_lower_, abs=1e-3)
    np.testing.assert_allclose(*(m.predict(np.tile(x, (2, 1)), True) for m in (small, large)), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", METHODS)
def test_cuda_agrees_with_the_cpu(method, cuda):
    cpu, gpu = (
        GPRegressor(method, n_inducing=20, n_neighbours=8, max_iter=3, device=device).fit(X, Y)
        for device in ("cpu", "cuda")
    )
    assert gpu.lml_lower_ == pytest.approx(cpu.lml_lower_, abs=0.1)
    np.testing.assert_allclose(gpu.predict(POINTS, True), cpu.predict(POINTS, True), atol=0.01)
