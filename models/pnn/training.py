"""The epoch loop for a stack of runs: curves, validation and divergence."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from boundlab.models.pnn.compiled.stack import CompiledPointStack, CompiledStack, compiles
from boundlab.models.pnn.head import HeadStack
from boundlab.models.pnn.network import DivergedError, Gaussian, Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.randomness import seeded
from boundlab.models.pnn.schedule import Schedule
from boundlab.models.pnn.stacks import GaussianStack, PointStack

Judge = Callable[[int, Gaussian], float]
"""Scores the weights of the run with the given number. Lower is better."""


@dataclass
class Fit:
    """What training left of one run: the weights kept, from which epoch, and (epoch, value) curves.

    A fit that paused has the weights of that moment as `latest`, and its optimiser's `state`.
    """

    weights: Gaussian
    epoch: int = 0
    score: float = math.inf
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=lambda: defaultdict(list))
    failure: str | None = None
    latest: Gaussian | None = None
    state: torch.Tensor | None = None


def point_stack(network: Network, *, adam: bool = False) -> type[PointStack | CompiledPointStack]:
    """Return the fastest stack of plain networks that is right for this training."""
    return CompiledPointStack if not adam and compiles(network) else PointStack


def gaussian_stack(network: Network, *, adam: bool = False) -> type[GaussianStack | CompiledStack]:
    """Return the fastest stack of distributions that is right for this training."""
    return CompiledStack if not adam and compiles(network) else GaussianStack


def train(
    stack: PointStack | CompiledPointStack | CompiledStack | HeadStack,
    rows: Rows,
    schedule: Schedule,
    phase: str,
    judge: Judge | None,
    every: int = 1,
    paused: tuple[int, list[Fit]] | None = None,
) -> list[Fit]:
    """Run the schedule. Keep each run's last epoch, or the best of those shown to `judge` at intervals.

    `paused` gives the epochs that are done and their fits, where the stack was restored to those.
    """
    done, fits = paused or (0, [Fit(weights) for weights in stack.snapshot()])
    module = stack.network.module
    with seeded(schedule.seed, f"{phase} layers", stack.network.device):
        for epoch in range(done + 1, (schedule.pause or schedule.epochs) + 1):
            module.train(phase == "prior")  # a posterior has no dropout, and must not move BatchNorm
            steps = [stack.step(batch) for batch in schedule.batches(rows, phase, epoch)]
            module.eval()
            for name in steps[0]:
                means = torch.stack([step[name] for step in steps], 1).double().mean(1)
                for fit, value in zip(fits, means.tolist(), strict=True):
                    _note(fit, name, epoch, value, phase)
            if all(fit.failure for fit in fits):
                break
            if epoch == schedule.epochs or (judge and epoch % every == 0):
                for run, (fit, weights) in enumerate(zip(fits, stack.snapshot(), strict=True)):
                    if not fit.failure:
                        _consider(fit, run, weights, epoch, phase, judge)
    return fits


def _consider(fit: Fit, run: int, weights: Gaussian, epoch: int, phase: str, judge: Judge | None) -> None:
    try:
        if not (weights.mean.isfinite().all() and weights.scale.isfinite().all()):
            raise DivergedError("its weights are not finite")
        score = judge(run, weights) if judge else 0.0
    except DivergedError as error:
        fit.failure = f"the {phase} diverged in epoch {epoch}: {error}"
        return
    if judge:
        _note(fit, "validation", epoch, score, phase)
    if score < fit.score:
        fit.weights, fit.epoch, fit.score = weights, epoch, score


def _note(fit: Fit, name: str, epoch: int, value: float, phase: str) -> None:
    if fit.failure:
        return
    if math.isfinite(value):
        fit.curves[name].append((epoch, value))
    else:
        fit.failure = f"the {phase} diverged in epoch {epoch}: its {name} is not finite"
