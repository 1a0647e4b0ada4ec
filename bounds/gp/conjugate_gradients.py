"""Preconditioned conjugate gradients (CG) that stop on the bound they serve."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vecdot

from boundlab.bounds.gp.nystrom import Nystrom

_RESTART_EVERY = 40
_HEADWAY = 0.25  # of the slack, from one restart to the next

Tolerance = float | Callable[[Tensor, Tensor], Tensor]
"""A number, or a function of v and Kv that gives one for each column."""


@dataclass(frozen=True)
class Solution:
    """An approximation v to K^-1 e. `product` is Kv computed afresh, never CG's running update of it."""

    v: Tensor
    product: Tensor
    steps: int
    slack: Tensor
    """r'Q^-1 r / 2: the most that further steps could add to the lower bound on the LML, in nats."""


@torch.no_grad()
def conjugate_gradients(
    multiply: Callable[[Tensor], Tensor],
    e: Tensor,
    q: Nystrom,
    *,
    tolerance: Tolerance,
    max_steps: int,
    start: Tensor | None = None,
    precondition: Callable[[Tensor], Tensor] | None = None,
    roughly: Callable[[Tensor], Tensor] | None = None,
) -> Solution:
    """Solve Kv = e from `start`, until r'Q^-1 r / 2 <= tolerance or `max_steps` are spent.

    The preconditioner is Q^-1 unless another is given. The stopping rule uses Q either way, as only Q is
    known to lie below K. The columns of a matrix e are solved side by side, until all are done.

    `roughly` is a cheaper product that only steers the steps, for as long as they make headway. The solution
    is judged by `multiply` alone.
    """
    precondition = precondition or q.solve

    def slack(residual: Tensor) -> Tensor:
        return q.quadratic(residual) / 2

    def unfinished(v: Tensor, residual: Tensor) -> bool:
        allowed = tolerance(v, e - residual) if callable(tolerance) else tolerance
        return bool((slack(residual) > allowed).any())

    v = product = torch.zeros_like(e)
    if start is not None:
        started = multiply(start)
        # A start left by a wild line-search step can be further from the solution than zero is.
        better = vecdot(start, 2 * e - started, dim=0) > 0
        v, product = start.where(better, 0), started.where(better, 0)

    steps = 0
    while steps < max_steps and unfinished(v, e - product):
        residual, direction, previous = e - product, torch.zeros_like(e), e.new_ones(())
        steps_before = steps
        for _ in range(min(_RESTART_EVERY, max_steps - steps)):
            preconditioned = precondition(residual)
            alignment = vecdot(residual, preconditioned, dim=0)
            direction = preconditioned + alignment / previous * direction
            image = (roughly or multiply)(direction)
            length = alignment / vecdot(direction, image, dim=0)
            if not (moving := (alignment > 0) & (length > 0) & (length < torch.inf)).any():
                break
            v = v + (length * direction).where(moving, 0)
            residual, previous = residual - (length * image).where(moving, 0), alignment
            steps += 1
            if not unfinished(v, residual):
                break
        if steps == steps_before and not roughly:  # Rounding has left no direction of descent.
            break
        earlier, product = product, multiply(v)
        if roughly and not (slack(e - product) < _HEADWAY * slack(e - earlier)).all():
            roughly = None
    return Solution(v, product, steps, slack(e - product))
