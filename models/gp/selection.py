"""Choosing where a fit starts, and with which kernel, by short fits to a sample of the rows."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import torch
from gpytorch.kernels import LinearKernel
from torch import Tensor

from boundlab.models.gp.candidates import Candidate, candidates, large_candidates, usual_scales
from boundlab.models.gp.exact import ExactObjective
from boundlab.models.gp.kernels import from_json
from boundlab.models.gp.methods import KERNELS, LARGE, NOISE_FLOOR
from boundlab.models.gp.objective import Problem
from boundlab.models.gp.optimise import Optimiser, Stop
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.progress import Progress
from boundlab.models.gp.structure import terms_of
from boundlab.models.gp.training import Training

_ROWS, _FEW_ROWS = 700, 500
_ITERATIONS, _TOLERANCE = 50, 3e-4
_TIME_SHARE = 0.4
_MARGIN = 3.0  # nats by which a bracket must lie above the leader's, for each further term that it has
_LARGE_MARGIN = 60.0  # on many rows, where a second term doubles the cost
_HIDDEN, _NEGLIGIBLE_NOISE = 1.5, 1e-4  # how much more noise other groups must show: a factor, and a variance
_PULLED_FROM = 5  # columns
_NOISE_HELD_BELOW, _WIDENED_BELOW = 150, 500  # rows
_MOST_COUNTED = 16  # hyperparameters; the pull ties further length-scales to the others


@dataclass(frozen=True)
class Start:
    """A candidate after its short fit. Its bracket is of the sample's likelihood, less the penalty."""

    candidate: Candidate
    prior: Prior
    lower: float = math.nan
    upper: float = math.nan


def hide_noise(problem: Problem, groups: Tensor) -> bool:
    """Say whether rows show much more noise when they are predicted from the other groups alone.

    Rows of a group that nearly copy each other say that there is none, though a new group shows it.
    """
    trials = [replace(problem, prior=deepcopy(problem.prior), groups=apart) for apart in (None, groups)]
    for trial in trials:
        Training(trial, 0, Progress(None)).rehearse()
    within, across = (trial.prior.noise.item() for trial in trials)
    return across > _HIDDEN * within + _NEGLIGIBLE_NOISE


def with_start(problem: Problem, name: str) -> tuple[Problem, list[Start]]:
    """Give the problem the best start for a named kernel or "auto". Return all tried, that one first."""
    started, rows = time.monotonic(), _ROWS if name == "auto" else _FEW_ROWS
    x, y = problem.x.cpu().numpy(), problem.y.cpu().numpy()
    usual, tried = problem.x.new_tensor(usual_scales(x)).log(), list[Start]()
    if problem.is_sampled:
        offered, rows = large_candidates(name, x, y), len(x)
    else:
        simple = name == "auto" and len(x) > LARGE
        offered = candidates(KERNELS[0] if simple else name, x[: 10 * rows], y[: 10 * rows])

    for candidate in offered:
        noise = candidate.noise if problem.settings.noise == 1 else problem.settings.noise
        prior = Prior(from_json(candidate.kernel), noise, problem.settings.mean).to(problem.x.device)
        for part in prior.kernel.modules():
            if isinstance(part, LinearKernel):  # its term has a scale
                part.raw_variance.requires_grad_(False)
        sample = replace(
            _shortened(problem, started, _TIME_SHARE),
            prior=prior,
            x=problem.x[:rows],
            y=problem.y[:rows],
            groups=None if problem.groups is None else problem.groups[:rows],
            penalty=_penalty(problem, prior, usual),
        )
        if tried and sample.settings.max_time == 0:
            break
        tried.append(_fit(candidate, sample) if len(offered) > 1 else Start(candidate, prior))
    best, margin = tried[0], _LARGE_MARGIN if problem.is_sampled else _MARGIN
    for other in tried[1:]:
        needed = margin * max(1 / 3, _terms(other) - _terms(best))
        if other.lower - needed > best.upper or math.isnan(best.upper):
            best = other
    penalty, widening = _penalty(problem, best.prior, usual), _widening(problem, best.prior)
    chosen = replace(_shortened(problem, started), prior=best.prior, penalty=penalty, widening=widening)
    return chosen, [best, *(other for other in tried if other is not best and math.isfinite(other.lower))]


def _shortened(problem: Problem, started: float, share: float = 1) -> Problem:
    """Leave it what remains of that share of its time."""
    limit = problem.settings.max_time
    left = limit and max(0.0, share * limit - (time.monotonic() - started))
    return replace(problem, settings=replace(problem.settings, max_time=left))


def _terms(tried: Start) -> int:
    return len(terms_of(tried.prior.kernel))


def _fit(candidate: Candidate, sample: Problem) -> Start:
    progress, limit = Progress(None), sample.settings.max_time
    if sample.is_conditional:
        score = Training(sample, 0, progress).rehearse()
        return (
            Start(candidate, sample.prior, score, score)
            if math.isfinite(score)
            else Start(candidate, sample.prior)
        )
    objective, values = ExactObjective(sample), list[float]()

    def exhausted() -> Stop | None:
        late = limit is not None and progress.seconds > limit
        return Stop.ITERATIONS if late or len(values) >= _ITERATIONS else None

    search = Optimiser(
        lambda: (objective() - sample.penalty()) / len(sample.x),
        objective.parameters(),
        values.append,
        exhausted,
    )
    search.lbfgs({sample.prior.log_noise: math.log(NOISE_FLOOR)}, _TOLERANCE)
    try:
        found, penalty = objective.conclude(), float(torch.as_tensor(sample.penalty()).detach())
    except torch.linalg.LinAlgError:
        return Start(candidate, sample.prior)
    return Start(candidate, sample.prior, found.lower - penalty, found.upper - penalty)


def _is_small(problem: Problem, rows: int) -> bool:
    """Say whether the exact GP is being trained on fewer rows, or groups, than these."""
    return (
        problem.settings.method == "exact"
        and problem.settings.max_iter > 0
        and problem.units(len(problem.x)) < rows
    )


def _widening(problem: Problem, prior: Prior) -> float:
    """Return the factor on all variances that allows for hyperparameters learnt from few rows.

    It leaves the means as they are. Its constants are empirical: benchmarks/gp_small.py measures them.
    """
    if not _is_small(problem, _WIDENED_BELOW):
        return 1.0
    learnt = min(_MOST_COUNTED, sum(p.numel() for p in prior.parameters() if p.requires_grad))
    return 1 + 6 * learnt / (problem.units(len(problem.x)) + 3 * learnt)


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
