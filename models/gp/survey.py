"""Every bound beside the exact value, at one setting of the hyperparameters and inducing points."""

from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from bounds.gp import quadratic
from models.gp.exact import Exact
from models.gp.lower_bound import NeighbourBound
from models.gp.regressor import GPRegressor
from models.gp.terms import LOGDET_BOUNDS


@dataclass(frozen=True)
class Survey:
    """All in nats of the LML. A slack is what replacing one exact term by its bound takes off the LML."""

    exact: float
    logdet_slack: dict[str, float]
    sgpr_quadratic_slack: float


@torch.no_grad()
def survey(model: GPRegressor, X: ArrayLike, y: ArrayLike) -> Survey:
    """Evaluate the bounds at the hyperparameters that the unfitted `model` would start from."""
    problem = model._problem(X, y, check_random_state(model.random_state))
    exact = Exact(problem.prior, problem.x, problem.y, problem.budget)
    terms = NeighbourBound(problem).terms()
    slack = {name: (terms.logdet(name) - exact.logdet).item() / 2 for name in LOGDET_BOUNDS}
    return Survey(exact.lml().item(), slack, (quadratic.sgpr(terms.q, terms.e) - exact.quadratic).item() / 2)
