"""A neighbour fit that runs out of time in its warm-up. The clock here counts iterations."""

import numpy as np
import pytest
import torch
from gpytorch import constraints, kernels
from sklearn.preprocessing import scale

from boundlab import GPRegressor
from boundlab.models.gp.lower_bound import NeighbourBound
from boundlab.models.gp.progress import Progress
from tests.models.gp.problems import dense_covariance, dense_lml

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = scale(np.random.default_rng(0).normal(size=(300, 6)))
Y = scale(np.sin(X).sum(1))  # smooth, in more dimensions than a few neighbours cover


@pytest.fixture
def fit(monkeypatch):
    monkeypatch.setattr(Progress, "seconds", property(lambda progress: len(progress.history)))

    def fitted(rescaled=True, max_time=15, **parameters):
        with monkeypatch.context() as patch:
            if not rescaled:
                patch.setattr(NeighbourBound, "rescale", lambda *_: None)
            model = GPRegressor(
                "neighbour", n_inducing=16, max_time=max_time, start="unit", **parameters
            ).fit(X, Y)
        assert (
            model.lml_lower_ <= dense_lml(model.kernel_, model.noise_, model.mean_, X, Y) <= model.lml_upper_
        )
        return model

    return fitted


def test_its_scale_is_the_exact_likelihoods_best_and_its_means_do_not_move(fit):
    model, unscaled = fit(), fit(rescaled=False)
    assert model.lml_lower_ > unscaled.lml_lower_ + 1
    e = torch.tensor(Y - model.mean_)
    covariance = dense_covariance(model.kernel_, model.noise_, torch.tensor(X))
    assert (e @ torch.linalg.solve(covariance, e)).item() == pytest.approx(len(Y), rel=1e-3)
    np.testing.assert_allclose(model.predict(X + 0.1), unscaled.predict(X + 0.1), atol=1e-3)


def test_what_may_not_move_stays(fit):
    frozen = kernels.ScaleKernel(kernels.RBFKernel())
    frozen.raw_outputscale.requires_grad_(False)
    confined = kernels.ScaleKernel(kernels.RBFKernel(), outputscale_constraint=constraints.Interval(50, 51))
    for kernel in (frozen, confined, kernels.RBFKernel()):
        assert fit(kernel=kernel, max_time=2).noise_ == fit(False, kernel=kernel, max_time=2).noise_
    assert fit(max_time=0, noise=5.0).noise_ == pytest.approx(5)
