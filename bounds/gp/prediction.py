"""Brackets on the exact GP's prediction for new rows. docs/explanations/gp-bounds.md proves them.

A new row has covariances k to the training rows and variance c, noise included. Any w and v will do, with
s = k - Kw and r = e - Kv.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_ROUNDINGS = 3  # of the matrix, of the estimate and of its slack


class Estimate(NamedTuple):
    """What w and v give for each new row, and what they leave open."""

    mean: Tensor
    """k'v + w'r."""
    variance: Tensor
    """c - 2 w'k + w'Kw."""
    slack: Tensor | float
    """At least s'K^-1 s."""
    mean_slack: Tensor | float
    """At least r'K^-1 r."""
    quadratic: Tensor
    """At least e'K^-1 e."""


def bracket(found: Estimate, variances: Tensor, noise: Tensor, e: Tensor, share: Tensor) -> Tensor:
    """Return the lower and upper ends of each mean, then of each deviation, in four columns.

    `variances` are c. Rounding is taken to leave the covariance of all rows, the new one included, within
    factors 1 - share and 1 + share of itself. The bracket is never wider than that which needs no solve.
    """
    moved = torch.where(share < 1, _ROUNDINGS * share / (1 - share), torch.inf)
    variance, outwards = found.variance.clamp_min(noise), 1 + 8 * torch.finfo(e.dtype).eps
    radius = (variance * found.quadratic).sqrt() * moved + (found.slack * found.mean_slack) ** 0.5
    radius += (outwards - 1) * found.mean.abs()
    farthest = 2 * (variances * e.square().sum() / noise).sqrt()
    # fmax and fmin pass over the NaN of an estimate that broke down.
    ends = (
        torch.fmax(found.mean - radius, -farthest),
        torch.fmin(found.mean + radius, farthest),
        torch.fmax(variance * (1 - moved) - found.slack, noise).sqrt() / outwards,
        torch.fmin(variance * (1 + moved), variances * (1 + moved.clamp_max(1))).sqrt() * outwards,
    )
    return torch.stack(ends, dim=1)


def widths(ends: Tensor) -> Tensor:
    """Return the wider of each row's two brackets, as a share of its least deviation."""
    return torch.maximum(ends[:, 1] - ends[:, 0], ends[:, 3] - ends[:, 2]) / ends[:, 2]
