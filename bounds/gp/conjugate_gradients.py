"""Preconditioned conjugate gradients (CG) that stop on the bound they serve."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from boundlab.bounds.gp.nystrom import Nystrom

_RESTART_EVERY = 40


@dataclass(frozen=True)
class Solution:
    """An approximation v to K^-1 e. `product` is Kv computed afresh, never CG's running update of it."""

    v: Tensor
    product: Tensor
    steps: int
    slack: float
    """r'Q^-1 r / 2: the most that further steps could add to the lower bound on the LML, in nats."""


@torch.no_grad()
def conjugate_gradients(
    multiply: Callable[[Tensor], Tensor],
    e: Tensor,
    q: Nystrom,
    *,
    tolerance: float,
    max_steps: int,
    start: Tensor | None = None,
    precondition: Callable[[Tensor], Tensor] | None = None,
) -> Solution:
    """Solve Kv = e from `start`, until r'Q^-1 r / 2 <= tolerance or `max_steps` are spent.

    The preconditioner is Q^-1 unless another is given. The stopping rule uses Q either way, as only Q is
    known to lie below K.
    """
    precondition = precondition or q.solve

    def slack(residual: Tensor) -> float:
        return float(q.quadratic(residual)) / 2

    v = product = torch.zeros_like(e)
    if start is not None:
        started = multiply(start)
        # A start left by a wild line-search step can be further from the solution than zero is.
        if start @ (2 * e - started) > 0:
            v, product = start, started

    steps = 0
    while (remaining := slack(e - product)) > tolerance and steps < max_steps:
        residual, direction, previous = e - product, torch.zeros_like(e), e.new_ones(())
        steps_before = steps
        for _ in range(min(_RESTART_EVERY, max_steps - steps)):
            preconditioned = precondition(residual)
            alignment = residual @ preconditioned
            direction = preconditioned + alignment / previous * direction
            image = multiply(direction)
            length = alignment / (direction @ image)
            if not (alignment > 0 and 0 < length < torch.inf):
                break
            v, residual, previous = v + length * direction, residual - length * image, alignment
            steps += 1
            if slack(residual) <= tolerance:
                break
        if steps == steps_before:  # Rounding has left no direction of descent.
            break
        product = multiply(v)
    return Solution(v, product, steps, remaining)
