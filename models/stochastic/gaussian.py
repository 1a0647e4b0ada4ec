"""A distribution over a network's weights."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from boundlab.bounds.gaussian import gaussian_kl


class DivergedError(ArithmeticError):
    """A run's weights or outputs are no longer finite, so it has no certificate."""


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Independent Gaussians over a network's flat parameters. With scale 0 it is one plain network.

    `buffers` is the state that is not random, such as BatchNorm's statistics. Only a prior may learn it.
    """

    mean: Tensor
    scale: Tensor
    buffers: dict[str, Tensor] = field(default_factory=dict)

    def with_scale(self, scale: float) -> Self:
        """Return the same mean, with one scale for every weight."""
        return replace(self, scale=torch.full_like(self.mean, scale))

    def kl(self, prior: "Gaussian") -> float:
        """Return KL(self || prior), in float64 and over every parameter."""
        if self.buffers.keys() != prior.buffers.keys() or not all(
            torch.equal(value, prior.buffers[name]) for name, value in self.buffers.items()
        ):
            raise ValueError("the KL is infinite: state that is not random differs from the prior's")
        kl = gaussian_kl(self.mean, self.scale, prior.mean, prior.scale)
        if not kl.isfinite():
            raise DivergedError("the KL is not finite")
        return float(kl)
