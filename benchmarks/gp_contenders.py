"""Gaussian processes with a constant mean and Matern 3/2, each timed from its data to its predictions."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import gpytorch
import numpy as np
import torch
from torch import Tensor

from benchmarks.contest import clock
from boundlab import GPRegressor
from boundlab.models.gp.optimise import Stop


class Table(NamedTuple):
    """Standardised rows."""

    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray

    def nlpd(self, mean: np.ndarray, variance: np.ndarray) -> float:
        return float(np.mean(np.log(2 * np.pi * variance) + (self.test_y - mean) ** 2 / variance) / 2)


class Score(NamedTuple):
    """`final` says that more training would change nothing."""

    seconds: float
    nlpd: float
    how: str
    final: bool = False


def ours(table: Table, device: str, **settings: object) -> Score:
    """The time includes the bracket on the LML."""
    started = clock()
    with warnings.catch_warnings(action="ignore"):
        model = GPRegressor(device=device, start="unit", independent=True, **settings).fit(table.x, table.y)
    mean, deviation = model.predict(table.test_x, return_std=True)
    how = " ".join(f"{name}={value}" for name, value in settings.items())
    how = f"`{how}`, {model.stop_reason_}, LML at least {model.lml_lower_ / len(table.y):.3f} a row"
    return Score(clock() - started, table.nlpd(mean, deviation**2), how, model.stop_reason_ != Stop.TIME)


def vecchia(table: Table, goal: float, neighbours: int, iterations: int) -> Score:
    """GPBoost's, on the CPU. It is charged for the cheapest prediction that reaches the goal, if one does."""
    import gpboost

    gpboost.register_logger(logging.getLogger("gpboost"))  # or it prints into the table
    logging.disable(logging.WARNING)
    started = clock()
    model = gpboost.GPModel(
        gp_coords=table.x,
        cov_function="matern_ard",
        cov_fct_shape=1.5,
        gp_approx="vecchia",
        num_neighbors=neighbours,
        num_parallel_threads=1,
    )
    model.fit(table.y, np.ones((len(table.y), 1)), params={"maxit": iterations})
    fitting, taken = clock() - started, model._get_num_optim_iter()
    for nearest in (2 * neighbours, 128, 256):  # its default, and more
        started = clock()
        model.set_prediction_data(num_neighbors_pred=nearest)
        constant = np.ones((len(table.test_y), 1))
        found = model.predict(gp_coords_pred=table.test_x, X_pred=constant, predict_var=True)
        how = f"{neighbours} neighbours, {taken} iterations, {nearest} to predict"
        nlpd = table.nlpd(found["mu"], found["var"])
        score = Score(fitting + clock() - started, nlpd, how, taken < iterations)
        if nlpd <= goal:
            return score
    return score._replace(seconds=fitting)


def gpytorch_until(table: Table, device: str, kind: str, goal: float, limit: float) -> Score:
    """Train as its tutorials do, in float32 with Adam at 0.1, until `limit` seconds have passed.

    Return the earliest step found at the goal, or else the best score seen. Only one prediction is charged.
    """
    started = clock()
    x, y, test = (torch.tensor(part, dtype=torch.float32, device=device) for part in table[:3])
    model = _Model(x, y, inducing=500 if kind == "sparse" else 0).to(device)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimiser, states = torch.optim.Adam(model.parameters(), 0.1), []

    def score(step: int) -> Score:
        began = clock()
        model.train().load_state_dict(states[step][1])
        with torch.no_grad(), gpytorch.settings.fast_pred_var(kind == "iterative"):
            found = model.eval().likelihood(model(test))
            nlpd = table.nlpd(found.mean.cpu().numpy(), found.variance.cpu().numpy())
        return Score(states[step][0] + clock() - began, nlpd, f"{step + 1} steps")

    with _solving(kind, len(y)):
        while not states or states[-1][0] < limit:
            optimiser.zero_grad()
            (-likelihood(model(x), y)).backward()
            optimiser.step()
            states.append((clock() - started, copy.deepcopy(model.state_dict())))
        scores = {step: score(step) for step in sorted({len(states) // 2, len(states) - 1})}
        if not (there := [step for step, found in scores.items() if found.nlpd <= goal]):
            return scores[len(states) - 1]._replace(nlpd=min(found.nlpd for found in scores.values()))
        short, enough = -1, there[0]
        while enough - short > 1:
            scores[middle] = score(middle := (short + enough) // 2)
            short, enough = (short, middle) if scores[middle].nlpd <= goal else (middle, enough)
        return scores[enough]


class _Model(gpytorch.models.ExactGP):
    def __init__(self, x: Tensor, y: Tensor, inducing: int) -> None:
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.constant = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.MaternKernel(1.5, ard_num_dims=x.shape[1])
        )
        if inducing:
            self.kernel = gpytorch.kernels.InducingPointKernel(
                self.kernel, x[:inducing].clone(), self.likelihood
            )

    def forward(self, x: Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.constant(x), self.kernel(x))


@contextmanager
def _solving(kind: str, rows: int) -> Iterator[None]:
    """Above 800 rows GPyTorch uses conjugate gradients, unless told not to."""
    largest = 2 * rows if kind == "exact" else 800
    with warnings.catch_warnings(action="ignore"), gpytorch.settings.max_cholesky_size(largest):
        yield
