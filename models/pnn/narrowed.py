"""A linear head's posterior whose weights are correlated: its prior, moved, and narrowed in some directions.

Write the head as a matrix W with a row for each of C classes, and the bias as its last column. With s the
prior's one scale, B the `narrowing` and M = 11' / C the mean over classes, the covariance of W's rows is

    s^2 (I - (I - M) kron B'B).

Adding one vector to every class changes no answer, so that sum keeps its prior and costs nothing. The KL
and the draws are exact for any B with BB' < I, so B may be learnt from certification rows like any weight.
"""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from boundlab.models.pnn.network import DivergedError, Gaussian


@dataclass(frozen=True, eq=False)
class Narrowed(Gaussian):
    """`narrowing` has a row for each direction, and a column for each input and the bias."""

    narrowing: Tensor = field(kw_only=True)

    def __post_init__(self) -> None:
        if self.narrowing.dim() != 2 or len(self.mean) % self.narrowing.shape[1]:
            raise ValueError("a narrowing must have a column for each of the head's inputs, and its bias")
        if not torch.equal(self.scale, self.scale[:1].expand_as(self.mean)):
            raise ValueError("only weights that have one scale can be narrowed")

    def kl(self, prior: Gaussian) -> float:
        """Return KL(self || prior), in float64. The narrowing counts once for each class but one."""
        if not torch.equal(self.scale, prior.scale):
            raise ValueError("a narrowed posterior must have its prior's scale")
        narrowing = self.narrowing.double()
        taken = torch.linalg.eigvalsh(narrowing @ narrowing.T)
        if not (each := -(taken + (-taken).log1p()).sum() / 2).isfinite():
            raise DivergedError("the KL is not finite")
        return super().kl(prior) + (self._classes - 1) * max(0.0, float(each))

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"narrowing": self.narrowing}

    def logits(self, row: Tensor, noise: Tensor) -> Tensor:
        """Return one row's logits under fresh weights, given a standard normal number for each class."""
        row, shared = pad(row, (0, 1), value=1), noise.mean()
        whole = row.square().sum()
        left = (whole - (self.narrowing @ row).square().sum()).clamp(min=0)
        spread = left.sqrt() * (noise - shared) + whole.sqrt() * shared
        return as_matrix(self.mean, self._classes) @ row + self.scale[0] * spread

    def deviations(self) -> Tensor:
        variance = 1 - (1 - 1 / self._classes) * self.narrowing.square().sum(0)
        return self.scale * as_flat(variance.sqrt().expand(self._classes, -1))

    def draw(self, source: torch.Generator | None) -> Tensor:
        noise = as_matrix(torch.normal(torch.zeros_like(self.mean), 1, generator=source), self._classes)
        _, taken, directions = self._decomposed
        lost = (noise - noise.mean(0)) @ directions.T * (1 - (1 - taken.square()).sqrt())
        return self.mean + self.scale * as_flat(noise - lost @ directions)

    @cached_property
    def _decomposed(self) -> tuple[Tensor, Tensor, Tensor]:
        return torch.linalg.svd(self.narrowing, full_matrices=False)

    @property
    def _classes(self) -> int:
        return len(self.mean) // self.narrowing.shape[1]


def distribution(tensors: dict[str, Tensor], buffers: dict[str, Tensor] | None = None) -> Gaussian:
    """Undo `tensors`."""
    return (Narrowed if "narrowing" in tensors else Gaussian)(buffers=buffers or {}, **tensors)


def as_matrix(flat: Tensor, classes: int) -> Tensor:
    """Return a head's flat weights with a row for each class, and the bias last."""
    return torch.cat([flat[:-classes].view(classes, -1), flat[-classes:, None]], 1)


def as_flat(matrix: Tensor) -> Tensor:
    """Undo `as_matrix`."""
    return torch.cat([matrix[:, :-1].flatten(), matrix[:, -1]])
