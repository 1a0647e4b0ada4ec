"""Every bound on ln|K| beside the exact value, at one setting of the hyperparameters and inducing points."""

import torch
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state

from boundlab.models.gp.exact import Exact
from boundlab.models.gp.lower_bound import NeighbourBound
from boundlab.models.gp.regressor import GPRegressor
from boundlab.models.gp.terms import LOGDET_BOUNDS


@torch.no_grad()
def logdet_slacks(model: GPRegressor, X: ArrayLike, y: ArrayLike) -> dict[str, float]:
    """Return the nats that each bound takes off the LML, at the hyperparameters `model` starts from.

    As in a bracket, that includes the allowance for rounding in ln|K|.
    """
    model = clone(model)
    problem = model._problem(X, y, check_random_state(model.random_state))
    exact = Exact(problem.prior, problem.x, problem.y, problem.budget).logdet
    terms = NeighbourBound(problem).terms()
    allowance = problem.allowance(torch.zeros_like(problem.y))
    return {name: ((terms.logdet(name) - exact) / 2 + allowance).item() for name in LOGDET_BOUNDS}
