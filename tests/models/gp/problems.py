"""Small regression problems, and their exact answers from GPyTorch's kernels and dense algebra."""

import numpy as np
import torch
from gpytorch import kernels

from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.settings import FitSettings

BOUNDS = ["sgpr", "osgpr", "cglb", "cglb-expensive", "neighbour"]

KERNELS = {
    "matern32": lambda: kernels.ScaleKernel(kernels.MaternKernel(1.5, ard_num_dims=3)),
    "matern32-shared": lambda: kernels.ScaleKernel(kernels.MaternKernel(1.5)),
    "matern32-one-column": lambda: kernels.ScaleKernel(kernels.MaternKernel(1.5, active_dims=[1])),
    "matern12": lambda: kernels.ScaleKernel(kernels.MaternKernel(0.5, ard_num_dims=3)),
    "rbf": lambda: kernels.RBFKernel(),
    "linear": lambda: kernels.LinearKernel(),
    "sum": lambda: kernels.RQKernel() + kernels.PolynomialKernel(2),
    "product": lambda: kernels.PeriodicKernel(active_dims=[0]) * kernels.MaternKernel(2.5),
}


def make_kernel(name, seed=0, spread=1.0):
    kernel, generator = KERNELS[name]().double(), torch.Generator().manual_seed(seed)
    for parameter in kernel.parameters():
        parameter.data += 1 + spread * torch.randn(parameter.shape, generator=generator, dtype=torch.float64)
    return kernel


def make_data(n, seed=0, noise=0.1):
    """Already standardised, so that the oracles see the numbers that the model sees."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] ** 2 / 2 + noise * random.normal(size=n)
    return (x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std()


def make_problem(x, y, **parameters):
    return GaussianProcess(x, y, FitSettings(**parameters)).problem


def dense_covariance(kernel, noise, x):
    return kernel(x).to_dense() + noise * torch.eye(len(x), dtype=torch.float64)


def dense_lml(kernel, noise, mean, x, y):
    x, y = torch.as_tensor(x), torch.as_tensor(y)
    normal = torch.distributions.MultivariateNormal(
        mean + 0 * y, dense_covariance(kernel, noise, x), validate_args=False
    )
    return normal.log_prob(y)


@torch.no_grad()
def dense_prediction(kernel, noise, mean, x, y, points):
    x, y, points = torch.as_tensor(x), torch.as_tensor(y), torch.as_tensor(points)
    cross = kernel(x, points).to_dense()
    weights = torch.linalg.solve(dense_covariance(kernel, noise, x), cross)
    variances = kernel(points, diag=True) + noise - (weights * cross).sum(0)
    return (mean + (y - mean) @ weights).numpy(), variances.sqrt().numpy()
