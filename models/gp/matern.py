"""The default kernel's hot loop: Matern 3/2 in a few passes over a block, with a closed-form gradient.

docs/explanations/gp-bounds.md derives the bounds on rounding that are used here.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_LN2, _ROUNDOFF = math.log(2), 2.0**-53
_GATHERED = 2**17  # numbers, at a time


def matern32(a: Tensor, b: Tensor, lengthscale: Tensor, outputscale: Tensor, tolerance: float) -> Tensor:
    """Return outputscale (1 + r) exp(-r), with r = sqrt(3) |(a_i - b_j) / lengthscale|.

    Cancellation moves no entry by more than `tolerance` times the outputscale.
    """
    return _Matern32.apply(a, b, math.sqrt(3) / _LN2 / lengthscale, outputscale, tolerance, False)


def rbf(a: Tensor, b: Tensor, lengthscale: Tensor, outputscale: Tensor, tolerance: float) -> Tensor:
    """Return outputscale exp(-r^2 / 2), with r = |(a_i - b_j) / lengthscale|.

    Its slope in r^2 is at most sqrt(e) times Matern's, so twice `matern32_error` bounds its rounding.
    """
    return _Matern32.apply(a, b, 1 / _LN2 / lengthscale, outputscale, tolerance, True)


def matern32_error(x: Tensor, lengthscale: Tensor, outputscale: Tensor, tolerance: float) -> Tensor:
    """Bound the rounding error of any entry of `matern32` whose rows `a` are among x."""
    share, farthest = _share(x), 3 * (x / lengthscale).square().sum(-1).max()
    rest = share + (8 + 3 * outputscale.log().abs()) * _ROUNDOFF
    return outputscale * ((6 * share * farthest).clamp_max(tolerance) + rest)


def _share(x: Tensor) -> float:
    """Return the share of |a|^2 + |b|^2 by which |a|^2 + |b|^2 - 2 a'b may be wrong."""
    return (3 * x.shape[-1] + 12) * _ROUNDOFF


class Distances:
    """|(a_i - b_j) stretch|^2 for batches of rows, by one matrix product.

    That cancels for rows close together and far from 0. Pairs that it could harm are subtracted first.
    """

    def __init__(self, a: Tensor, b: Tensor, stretch: Tensor) -> None:
        self.rows, self.stretch = (a, b), stretch
        self.close = a.new_empty(0, dtype=torch.long)
        centre = a[..., -1:, :] if a.ndim > 2 else 0  # A batch holds neighbourhoods.
        self.a = (a - centre).mul_(stretch)
        self.b = self.a if b is a else (b - centre).mul_(stretch)

    def squared(self, tolerance: float) -> Tensor:
        """Rounding may leave them a little below zero."""
        a_norms, b_norms = self.a.square().sum(-1, keepdim=True), self.b.square().sum(-1, keepdim=True)
        left = torch.cat([-2 * self.a, a_norms, torch.ones_like(a_norms)], dim=-1)
        squared = left @ torch.cat([self.b, torch.ones_like(b_norms), b_norms], dim=-1).mT
        slip = 3 * _share(self.a) * a_norms
        if ((harm := slip * (_LN2**2 / 2 / tolerance)) > 1).any():
            # The kernel's slope halves with each unit of distance, so a slip is harmless beyond the reach.
            reach = (slip + harm.log2().square()).where(harm > 1, -torch.inf)
            self.close = (squared > reach).logical_not_().view(-1).nonzero()[:, 0]
            for entries, _, _, differences in self.differences():
                squared.put_(entries, differences.square_().sum(1))
        return squared

    def differences(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Yield the close pairs' flat places in the block, in a and in b, and their scaled differences."""
        (n, columns), m = self.a.shape[-2:], self.b.shape[-2]
        a, b = (rows.reshape(-1, columns) for rows in self.rows)
        for entries in self.close.split(_GATHERED // columns + 1) if len(self.close) else ():
            i = entries // m
            j = entries + (i // n - i) * m
            yield entries, i, j, (a.index_select(0, i) - b.index_select(0, j)).mul_(self.stretch)


class _Matern32(torch.autograd.Function):
    """Works in t = r / ln 2, as torch's exp2 and rsqrt take half the time of its exp and sqrt."""

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, stretch: Tensor, outputscale: Tensor, tolerance: float, gaussian: bool
    ) -> Tensor:
        ctx.distances = Distances(a, b, stretch)
        # The upper clamp, where the kernel is 1e-88 of its peak, keeps slow subnormal numbers out.
        squared = ctx.distances.squared(tolerance).clamp_(1e-300, 300.0**2)
        if gaussian:
            values = squared.mul_(-_LN2 / 2).clamp_min_(-300).add_(outputscale.log2()).exp2_()
            ctx.save_for_backward(outputscale, values, values)
            return values
        decay = squared.rsqrt()
        t = squared.mul_(decay)
        torch.sub(outputscale.log2(), t, out=decay).exp2_()
        values = torch.addcmul(decay, decay, t, value=_LN2, out=t)
        ctx.save_for_backward(outputscale, decay, values)
        return values

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None, None]:
        (outputscale, decay, values), distances = ctx.saved_tensors, ctx.distances
        a, b, stretch = distances.a, distances.b, distances.stretch
        # dk / da_i = ln(2)^2 decay_ij (b_j - a_i), which has no singularity at r = 0.
        pull = (grad * decay).put_(distances.close, grad.new_zeros(len(distances.close)))
        grad_a = (pull @ b - pull.sum(-1)[..., None] * a).flatten(0, -2)
        grad_b = (pull.mT @ a - pull.sum(-2)[..., None] * b).flatten(0, -2)
        grad_log = (grad_a * a.flatten(0, -2)).sum(0) + (grad_b * b.flatten(0, -2)).sum(0)
        for entries, i, j, differences in distances.differences():
            pulls = (grad.take(entries) * decay.take(entries))[:, None] * differences
            grad_log -= (pulls * differences).sum(0)
            if any(ctx.needs_input_grad[:2]):
                grad_a.index_add_(0, i, -pulls)
                grad_b.index_add_(0, j, pulls)
        factor, grad_scale = _LN2**2 * stretch, grad.reshape(-1) @ values.reshape(-1) / outputscale
        grad_stretch = _LN2**2 * grad_log / stretch
        return factor * grad_a.view_as(a), factor * grad_b.view_as(b), grad_stretch, grad_scale, None, None
