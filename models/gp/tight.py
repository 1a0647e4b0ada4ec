"""The tight bracket on a fitted model's LML, which fails with a stated probability."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import spsolve_triangular
from torch import Tensor

from boundlab.bounds.gp import logdet, quadratic
from boundlab.bounds.gp.conditionals import Conditionals, NeighbourSets
from boundlab.bounds.gp.likelihood import log_marginal_likelihood
from boundlab.bounds.gp.probes import least_share, shortfall
from boundlab.models.gp.neighbours import choose_neighbours
from boundlab.models.gp.objective import Problem
from boundlab.models.gp.terms import Terms
from boundlab.models.streams import stream_seed

_log = logging.getLogger(__name__)

_FEWEST_STEPS, _MOST_STEPS, _ENTRIES = 4, 40, 4 * 10**10
_PROBES, _FEWER_PROBES, _FEWER_FROM = 128, 48, 8000  # rows; the width in nats a row falls as they grow


@dataclass(frozen=True)
class Tight:
    """lower <= LML <= upper, but for a chance of `delta`. The same seed and `steps` give it again."""

    lower: float
    upper: float
    delta: float
    steps: int = 0


def probe_count(rows: int) -> int:
    """Return the number of probes for a table."""
    return _PROBES if rows < _FEWER_FROM else _FEWER_PROBES


def worthwhile_steps(rows: int) -> int:
    """Return the steps after which the bracket would cost more than a large fit itself."""
    return max(_FEWEST_STEPS, _ENTRIES // rows**2)


@torch.no_grad()
def tighten(problem: Problem, loose: Tight, seed: int, enough: Callable[[int], bool]) -> Tight:
    """Narrow the deterministic bracket, with the choices in the problem's witness."""
    prior, x, witness, n = problem.prior, problem.x, problem.witness, len(problem.x)
    if "v" not in witness:  # the exact GP
        return loose
    if "neighbours" in witness:
        sets = NeighbourSets(witness["neighbours"].long())
    else:
        sets = choose_neighbours(prior, x, problem.settings.n_neighbours, problem.budget)
    terms, v = Terms(problem, witness["points"].detach(), sets), witness["v"]
    try:
        plain, product = terms.neighbours.of_kernel, terms.matrix.multiply(v)
        draws = np.random.default_rng(stream_seed(seed, "tight bracket")).standard_normal((n, probe_count(n)))
        floor = prior.noise.item() * least_share(draws.shape[1], loose.delta) / _inverse_norm(plain, draws)

        def multiply(vectors: Tensor) -> Tensor:
            return plain.whiten(terms.matrix.multiply(plain.colour(vectors)))

        low, high, steps = shortfall(
            multiply,
            x.new_tensor(draws),
            floor,
            loose.delta,
            lambda steps: steps >= _MOST_STEPS or enough(steps),
        )
    except torch.linalg.LinAlgError:
        return _not_narrowed(loose, "a factorisation failed")
    most = logdet.neighbour(plain.variances())
    above, below = quadratic.cglb(terms.q, terms.e, v, product), quadratic.lower(terms.e, v, product)
    exposure = torch.hypot(v, terms.q.solve(terms.e - product))
    allowance = 2 * problem.allowance(exposure, above).item() + 1e-9 * n
    lower = log_marginal_likelihood(n, most - max(low, 0), above).item() - allowance
    upper = log_marginal_likelihood(n, most - high, below).item() + allowance
    if not (math.isfinite(low + high) and lower <= loose.upper and loose.lower <= upper):
        return _not_narrowed(loose, "rounding errors swamped its probes")
    return Tight(max(lower, loose.lower), min(upper, loose.upper), loose.delta, steps)


def _not_narrowed(loose: Tight, reason: str) -> Tight:
    _log.warning(f"The tight bracket is no narrower than the deterministic one, since {reason}.")
    return loose


def _inverse_norm(conditionals: Conditionals, draws: np.ndarray) -> float:
    """Return the mean of |U'^-1 z|^2 over the probes."""
    rows, weights = (part.cpu().numpy() for part in (conditionals.sets.rows, conditionals.weights))
    own = np.arange(len(rows), dtype=np.int32).repeat(rows.shape[1])
    transposed = csr_array((weights.ravel(), (own, rows.ravel().astype(np.int32))), shape=(len(rows),) * 2)
    return float(np.square(spsolve_triangular(transposed, draws, lower=True)).sum(0).mean())
