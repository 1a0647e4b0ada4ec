"""The bracket on inputs whose distances cancel, against 50-digit arithmetic on the rows as given."""

import mpmath
import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel

from boundlab import GPRegressor
from boundlab.models.gp.matern import matern32, matern32_error
from boundlab.models.gp.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def bursts(seed, gap, offset=0.0, columns=1, each=7):
    random = np.random.default_rng(seed)
    within = random.uniform(0, 20, size=(4 * each, columns))
    x = offset + gap * random.normal(size=(4, columns)).repeat(each, 0) + within
    return x, np.sin(within.sum(1) / 8) + random.normal(size=4).repeat(each)


def kernel_for(x, width):
    kernel = ScaleKernel(MaternKernel(1.5, ard_num_dims=x.shape[1])).double()
    kernel.base_kernel.lengthscale = torch.tensor(width / x.std(0))
    return kernel


def precise_covariance(x, lengths, outputscale):
    matrix = mpmath.zeros(len(x))
    for i, j in zip(*np.tril_indices(len(x)), strict=True):
        scaled = [(mpmath.mpf(a) - b) / length for a, b, length in zip(x[i], x[j], lengths, strict=True)]
        r = mpmath.sqrt(3) * mpmath.norm(scaled)
        matrix[i, j] = matrix[j, i] = outputscale * (1 + r) * mpmath.exp(-r)
    return matrix


@mpmath.workdps(50)
def precise_lml(model, x, y):
    lengths = model.kernel_.base_kernel.lengthscale.detach().numpy()[0] * x.std(0)
    matrix = precise_covariance(x, lengths, model.kernel_.outputscale.item())
    matrix += model.noise_ * mpmath.eye(len(x))
    e = mpmath.matrix(((y - y.mean()) / y.std() - model.mean_).tolist())
    quadratic = (e.T * mpmath.lu_solve(matrix, e))[0]
    return -(len(x) * mpmath.log(2 * mpmath.pi) + mpmath.log(mpmath.det(matrix)) + quadratic) / 2


@pytest.mark.parametrize("seed", range(12))
def test_the_bracket_holds_for_clusters_huge_offsets_and_tiny_noise(seed):
    random = np.random.default_rng(seed)
    x, y = bursts(seed, 10 ** random.uniform(2, 8), random.choice([0, 1.7e9, -1e12]), random.integers(1, 4))
    kernel, noise = kernel_for(x, 10 ** random.uniform(0.5, 2.5)), 10 ** random.uniform(-6, -4)
    fits = [GPRegressor(method, kernel=kernel, noise=noise, max_iter=0).fit(x, y) for method in METHODS]
    exact = precise_lml(fits[0], x, y)
    for model in fits:
        assert model.lml_proved_ and model.noise_ == pytest.approx(noise)
        assert model.lml_lower_ <= exact <= model.lml_upper_, model.method
    assert fits[0].lml_upper_ - fits[0].lml_lower_ < 0.01 * (1 + abs(exact))


@pytest.mark.parametrize("method", ["exact", "neighbour"])
def test_training_on_monthly_bursts_keeps_the_bracket(method):
    x, y = bursts(0, 30 * 86400, 1.7e9)
    model = GPRegressor(method, kernel=kernel_for(x, 20), noise=1e-4, max_iter=30).fit(x, y)
    assert model.lml_lower_ <= precise_lml(model, x, y) <= model.lml_upper_


@pytest.mark.parametrize("gap", [1, 1e2, 1e4, 1e8])
def test_no_entry_of_the_kernel_errs_by_more_than_its_bound(gap):
    x = torch.tensor(bursts(1, gap, columns=2)[0])
    scales = torch.tensor([[9.0, 14.0]]).double(), torch.tensor(3.0).double(), 1e-13
    with mpmath.workdps(50):
        errors = precise_covariance(x.numpy(), [9, 14], 3) - mpmath.matrix(matern32(x, x, *scales).tolist())
        assert max(map(abs, errors)) <= matern32_error(x, *scales).item() < 1e-12


@pytest.mark.parametrize("batch", [(), (2,)])
def test_the_gradient_of_pairs_that_are_subtracted_first(batch):
    x = torch.tensor(bursts(2, 300, columns=2, each=2)[0]).reshape(*batch, -1, 2)
    given = [x, x.flip(-2)[..., :3, :] + 1, torch.tensor([[9.0, 14.0]]), torch.tensor(3.0)]
    inputs = [tensor.double().clone().requires_grad_() for tensor in given]
    assert torch.autograd.gradcheck(lambda *tensors: matern32(*tensors, 1e-13), inputs)


def test_another_kernel_is_not_called_proved():
    x, y = bursts(0, 1e4)
    kernel = RBFKernel().double()
    kernel.lengthscale = torch.tensor(20 / x.std())
    with pytest.warns(UserWarning, match="not proved for this kernel"):
        assert not GPRegressor(kernel=kernel, noise=1e-5, max_iter=0).fit(x, y).lml_proved_
