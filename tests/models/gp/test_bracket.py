"""lower <= exact <= upper, for whole fits."""

import functools

import gpytorch
import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from boundlab import GPRegressor
from boundlab.models.gp.inducing import greedy_inducing_points
from boundlab.models.gp.lower_bound import NeighbourBound
from boundlab.models.gp.methods import METHODS
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.terms import LOGDET_BOUNDS
from tests.models.gp.problems import (
    KERNELS,
    dense_covariance,
    dense_lml,
    make_data,
    make_kernel,
    make_problem,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The bracket is not proved"
)
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)

models = st.builds(
    GPRegressor,
    kernel=st.builds(make_kernel, st.sampled_from(sorted(KERNELS)), st.integers(0, 1000)),
    noise=st.floats(-5, 1).map(lambda exponent: 10**exponent),
    mean=st.floats(-1, 1),
    n_inducing=st.integers(1, 50),
    n_neighbours=st.integers(0, 12),
    max_iter=st.just(0),
)
tables = st.builds(make_data, st.integers(2, 40), st.integers(0, 1000))


@pytest.mark.parametrize("method", METHODS)
@quick
@given(models, tables, st.sampled_from([0, 1, 3, 100]))
def test_bracket_holds(method, model, table, cap):
    model.set_params(method=method, max_cg_steps=cap).fit(*table)
    with torch.no_grad():  # Otherwise GPyTorch leaves rounding errors on the diagonal of its distances.
        exact = dense_lml(model.kernel, model.noise, model.mean, *table).item()
    assert model.lml_lower_ <= exact <= model.lml_upper_


@pytest.mark.parametrize("method", METHODS)
def test_training_raises_the_bound_and_keeps_the_bracket(method):
    table = make_data(80)
    start = GPRegressor(method, n_inducing=8, n_neighbours=4, max_iter=0).fit(*table)
    model = GPRegressor(method, n_inducing=8, n_neighbours=4, max_iter=25).fit(*table)
    exact = dense_lml(model.kernel_, model.noise_, model.mean_, *table).item()
    assert start.lml_lower_ + 10 < model.lml_lower_ <= exact <= model.lml_upper_
    assert np.isnan(model.lml_exact_) == (method != "exact")
    assert np.isnan(model.lml_estimate_) == (method != "iterative")


@quick
@given(models, tables)
def test_neighbour_is_never_looser_than_cglb(model, table):
    slack = model.fit(*table).process_.logdet_slacks()
    assert -1e-6 <= slack["neighbour"] <= slack["cglb"] + 1e-6
    cglb = model.set_params(method="cglb", max_cg_steps=1000).fit(*table).lml_lower_
    # Each stops its last solve within 0.001 nats of the same quadratic term.
    assert model.set_params(method="neighbour").fit(*table).lml_lower_ >= cglb - 1e-3 - 1e-7 * abs(cglb)


def test_the_noise_guard_resists_a_few_copies_and_stays_out_of_the_bounds():
    """Rough enough for the kernel to pass for noise, so that only the copied rows decide between them."""
    random = np.random.default_rng(0)
    x = random.normal(size=(150, 3))
    table = np.c_[x, np.sin(3 * x).sum(1) + random.normal(size=150)]
    table = np.concatenate([table, table[:5]])
    x, y = np.hsplit((table - table.mean(0)) / table.std(0), [3])
    options = {"n_inducing": 8, "n_neighbours": 8, "noise": 1e-3, "independent": True}
    free, guarded = (GPRegressor("neighbour", noise_guard=g, **options).fit(x, y[:, 0]) for g in (0, 0.1))
    assert free.noise_ < 1e-5 < 1e-2 < guarded.noise_
    exact = dense_lml(guarded.kernel_, guarded.noise_, guarded.mean_, x, y[:, 0]).item()
    assert exact - 3 < guarded.history_[-2]["objective"] <= exact
    assert guarded.lml_lower_ <= exact <= guarded.lml_upper_


def precise_lml(x, y, nu, lengthscale, outputscale, noise):
    with mpmath.workdps(50):
        rows, matrix = [mpmath.matrix(row.tolist()) for row in x], mpmath.eye(len(x)) * noise
        for i, j in np.ndindex(len(x), len(x)):
            r = mpmath.sqrt(2 * nu) * mpmath.norm(rows[i] - rows[j]) / lengthscale
            matrix[i, j] += outputscale * (1 + r if nu == 1.5 else 1) * mpmath.exp(-r)
        e = mpmath.matrix(y.tolist())
        quadratic = (e.T * mpmath.lu_solve(matrix, e))[0]
        return -(len(x) * mpmath.log(2 * mpmath.pi) + mpmath.log(mpmath.det(matrix)) + quadratic) / 2


@pytest.mark.parametrize("nu", [0.5, 1.5])
@pytest.mark.parametrize(("lengthscale", "outputscale"), [(1e-3, 1.0), (1.0, 1e4), (1e3, 1e6), (1e6, 1.0)])
def test_bracket_survives_rounding(nu, lengthscale, outputscale):
    """Repeated rows, the least noise and M = n: the bounds are tight, so rounding alone decides."""
    x, y = (np.concatenate([part, part]) for part in make_data(14))
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(nu, ard_num_dims=3)).double()
    kernel.base_kernel.lengthscale = torch.tensor(lengthscale, dtype=torch.float64)
    kernel.outputscale = torch.tensor(outputscale, dtype=torch.float64)
    scales = kernel.base_kernel.lengthscale[0, 0].item(), kernel.outputscale.item()
    exact = functools.cache(lambda noise: precise_lml(x, y, nu, *scales, noise))
    for method in METHODS:
        model = GPRegressor(method, kernel=kernel, noise=1e-6, max_iter=0, independent=True).fit(x, y)
        assert model.lml_lower_ <= exact(model.noise_) <= model.lml_upper_, method


def test_a_rough_kernel_is_charged_for_rounding_even_where_its_probes_come_out_exact():
    x = torch.tensor([[-1.0], [1.0]], dtype=torch.float64)  # No sum or product of these is rounded.
    kernel = gpytorch.kernels.MaternKernel(0.5).double()
    kernel.lengthscale = torch.tensor(1.0, dtype=torch.float64)
    errors = Prior(kernel, 0.01, 0.0).entry_errors(x)
    assert ((errors > 1e-8) & (errors < 1e-6)).all()


def test_long_sums_keep_their_small_terms():
    """Terms of very different sizes, in bounds so tight that a plain dot product breaks them."""
    x, y = make_data(1200)
    x[:, 1:] = 0
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(1.5)).double()
    kernel.base_kernel.lengthscale = 5.0
    problem = make_problem(x, y, kernel=kernel, noise=0.01, n_inducing=1000, n_neighbours=2)
    with torch.no_grad():
        exact = dense_covariance(kernel, 0.01, problem.x).logdet()
        terms, allowance = NeighbourBound(problem).terms(), problem.allowance(0 * problem.y)
        assert [name for name in LOGDET_BOUNDS if terms.logdet(name) < exact - allowance] == []


class Reference(gpytorch.models.ExactGP):
    def __init__(self, x, y, likelihood, kernel):
        super().__init__(x, y, likelihood)
        self.kernel = kernel

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(0.3 + 0 * x[:, 0], self.kernel(x))


@pytest.mark.parametrize("name", ["matern32", "rbf", "sum"])
@pytest.mark.parametrize("method", ["exact", "sgpr"])
def test_values_match_gpytorch(method, name):
    x, y = map(torch.tensor, make_data(60))
    kernel, likelihood = make_kernel(name, spread=0.2), gpytorch.likelihoods.GaussianLikelihood().double()
    likelihood.noise = torch.tensor(0.5, dtype=torch.float64)
    model = GPRegressor(method, kernel=kernel, noise=0.5, mean=0.3, n_inducing=10, max_iter=0).fit(x, y)
    if method == "sgpr":
        points = greedy_inducing_points(model.process_.problem.prior, model.process_.problem.x, 10)
        kernel = gpytorch.kernels.InducingPointKernel(kernel, points, likelihood)
    reference = Reference(x, y, likelihood, kernel)
    expected = len(x) * gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, reference)(reference(x), y)
    assert model.lml_lower_ == pytest.approx(expected.item(), abs=1e-6, rel=0)


def test_iterative_estimate_falls_on_both_sides_of_the_exact_value():
    table, kernel = make_data(150), make_kernel("matern32")
    fits = [
        GPRegressor("iterative", kernel=kernel, noise=0.05, n_inducing=10, max_iter=0, random_state=seed)
        for seed in range(10)
    ]
    errors = np.array([m.fit(*table).lml_estimate_ for m in fits]) - dense_lml(kernel, 0.05, 0, *table).item()
    assert errors.min() < 0 < errors.max()
    assert abs(errors.mean()) < errors.std() < 5
