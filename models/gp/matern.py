"""The default kernel's hot loop: Matern 3/2 in a few passes over a block, with a closed-form gradient."""

import math
from typing import Any

import torch
from torch import Tensor

_LN2 = math.log(2)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Return |a_i - b_j|^2 for batches of rows, by one matrix product. Rounding may leave it below zero."""
    a_norms, b_norms = a.square().sum(-1, keepdim=True), b.square().sum(-1, keepdim=True)
    left = torch.cat([-2 * a, a_norms, torch.ones_like(a_norms)], dim=-1)
    right = torch.cat([b, torch.ones_like(b_norms), b_norms], dim=-1)
    return left @ right.mT


def matern32(a: Tensor, b: Tensor, lengthscale: Tensor, outputscale: Tensor) -> Tensor:
    """Return outputscale (1 + r) exp(-r), with r = sqrt(3) |(a_i - b_j) / lengthscale|."""
    stretch = math.sqrt(3) / _LN2 / lengthscale
    scaled = a * stretch
    return _Matern32.apply(scaled, scaled if b is a else b * stretch, outputscale)


class _Matern32(torch.autograd.Function):
    """Works in t = r / ln 2, as torch's exp2 and rsqrt take half the time of its exp and sqrt."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, outputscale: Tensor) -> Tensor:
        # The upper clamp, where the kernel is 1e-88 of its peak, keeps slow subnormal numbers out.
        squared = squared_distances(a, b).clamp_(1e-300, 300.0**2)
        decay = squared.rsqrt()
        t = squared.mul_(decay)
        torch.sub(outputscale.log2(), t, out=decay).exp2_()
        values = torch.addcmul(decay, decay, t, value=_LN2, out=t)
        ctx.save_for_backward(a, b, outputscale, decay, values)
        return values

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        a, b, outputscale, decay, values = ctx.saved_tensors
        # dk / da_i = ln(2)^2 decay_ij (b_j - a_i), which has no singularity at r = 0.
        pull = grad * decay
        grad_a = pull @ b - pull.sum(-1)[..., None] * a
        grad_b = pull.mT @ a - pull.sum(-2)[..., None] * b
        return _LN2**2 * grad_a, _LN2**2 * grad_b, grad.reshape(-1) @ values.reshape(-1) / outputscale
