"""Choosing where a fit starts, and with which kernel, by exact fits to a sample of the rows."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from gpytorch.kernels import LinearKernel
from torch import Tensor

from boundlab.models.gp.candidates import Candidate, candidates, usual_scales
from boundlab.models.gp.exact import ExactObjective
from boundlab.models.gp.kernels import from_json
from boundlab.models.gp.methods import KERNELS, MOST_ROWS_FOR_SUMS, NOISE_FLOOR
from boundlab.models.gp.objective import Problem
from boundlab.models.gp.optimise import Optimiser, Stop
from boundlab.models.gp.prior import Prior

_ROWS, _FEW_ROWS = 700, 500
_ITERATIONS, _TOLERANCE = 50, 3e-4
_TIME_SHARE = 0.4
_MARGIN = 3.0  # nats by which a bracket must lie above the leader's, for each further term that it has
_PULLED_FROM = 5  # columns
_NOISE_HELD_BELOW, _WIDENED_BELOW = 150, 500  # rows
_MOST_COUNTED = 16  # hyperparameters; the pull ties further length-scales to the others


@dataclass(frozen=True)
class Start:
    """A candidate after its short fit. Its bracket is of the LML on the sample, less the penalty."""

    candidate: Candidate
    prior: Prior
    lower: float = math.nan
    upper: float = math.nan


def with_start(problem: Problem, name: str) -> tuple[Problem, list[Start]]:
    """Give the problem the best start for a named kernel or "auto". Return all tried, that one first."""
    started, limit, rows = time.monotonic(), problem.settings.max_time, _ROWS if name == "auto" else _FEW_ROWS
    x, y = (part[: 10 * rows].cpu().numpy() for part in (problem.x, problem.y))
    usual = problem.x.new_tensor(usual_scales(problem.x.cpu().numpy())).log()
    offered, tried = (
        candidates(KERNELS[0] if name == "auto" and len(problem.x) > MOST_ROWS_FOR_SUMS else name, x, y),
        list[Start](),
    )

    def late() -> bool:
        return limit is not None and time.monotonic() - started > _TIME_SHARE * limit

    for candidate in offered:
        noise = candidate.noise if problem.settings.noise == 1 else problem.settings.noise
        prior = Prior(from_json(candidate.kernel), noise, problem.settings.mean).to(problem.x.device)
        for part in prior.kernel.modules():
            if isinstance(part, LinearKernel):  # its term has a scale
                part.raw_variance.requires_grad_(False)
        sample = replace(
            problem,
            prior=prior,
            x=problem.x[:rows],
            y=problem.y[:rows],
            penalty=_penalty(problem, prior, usual),
        )
        tried.append(_fit(candidate, sample, late) if len(offered) > 1 else Start(candidate, prior))
        if late():
            break
    best = tried[0]
    for other in tried[1:]:
        if other.lower - _MARGIN * max(1 / 3, _terms(other) - _terms(best)) > best.upper or math.isnan(
            best.upper
        ):
            best = other
    tried = [other for other in tried if other is best or math.isfinite(other.lower)]
    spent = time.monotonic() - started
    settings = replace(problem.settings, max_time=limit and max(0.0, limit - spent))
    penalty, widening = _penalty(problem, best.prior, usual), _widening(problem, best.prior)
    chosen = replace(problem, prior=best.prior, settings=settings, penalty=penalty, widening=widening)
    return chosen, [best, *(other for other in tried if other is not best)]


def _terms(tried: Start) -> int:
    return len(getattr(tried.prior.kernel, "kernels", [0]))


def _fit(candidate: Candidate, sample: Problem, late: Callable[[], bool]) -> Start:
    objective, values = ExactObjective(sample), list[float]()
    search = Optimiser(
        lambda: (objective() - sample.penalty()) / len(sample.x),
        objective.parameters(),
        values.append,
        lambda: Stop.ITERATIONS if len(values) >= _ITERATIONS or late() else None,
    )
    search.lbfgs({sample.prior.log_noise: math.log(NOISE_FLOOR)}, _TOLERANCE)
    try:
        found, penalty = objective.conclude(), float(torch.as_tensor(sample.penalty()).detach())
    except torch.linalg.LinAlgError:
        return Start(candidate, sample.prior)
    return Start(candidate, sample.prior, found.lower - penalty, found.upper - penalty)


def _is_small(problem: Problem, rows: int) -> bool:
    """Say whether the exact GP is being trained on fewer rows than these."""
    return problem.settings.method == "exact" and problem.settings.max_iter > 0 and len(problem.x) < rows


def _widening(problem: Problem, prior: Prior) -> float:
    """Return the factor on all variances that allows for hyperparameters learnt from few rows.

    It leaves the means as they are. Its constants are empirical: benchmarks/gp_small.py measures them.
    """
    if not _is_small(problem, _WIDENED_BELOW):
        return 1.0
    learnt = min(_MOST_COUNTED, sum(p.numel() for p in prior.parameters() if p.requires_grad))
    return 1 + 6 * learnt / (len(problem.x) + 3 * learnt)


def _penalty(problem: Problem, prior: Prior, usual: Tensor) -> Callable[[], Tensor | float]:
    """Keep many length-scales near a common multiple of their usual ones.

    Few rows can often be fitted with no noise at all, so there the noise's deviation gets a flat prior.
    """
    holds_noise = _is_small(problem, _NOISE_HELD_BELOW)
    parts = [part for part in prior.kernel.modules() if getattr(part, "has_lengthscale", False)]
    pulled = [part for part in parts if part.lengthscale.numel() == len(usual) >= _PULLED_FROM]

    def penalty() -> Tensor | float:
        gaps = (part.lengthscale.log().ravel() - usual for part in pulled)
        pull = sum((gap - gap.mean()).square().sum() / 2 for gap in gaps)
        return pull - prior.log_noise.clamp_max(0) / 2 if holds_noise else pull

    return penalty
