"""Each row conditioned on a few earlier rows: the neighbour bound's variances, and a sparse inverse."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from boundlab.bounds.gp.nystrom import Nystrom


class NeighbourSets:
    """For each row i, a set N(i) of distinct earlier rows. Sets that break the bound cannot be built.

    `neighbours` is n x k, with -1 in unused places. `rows` is n x (k + 1): N(i), then i itself.
    Sets that begin at a later row than the `first` serve a likelihood of those rows, and no bound.
    """

    def __init__(self, neighbours: Tensor, first: int = 0) -> None:
        own = first + torch.arange(len(neighbours), device=neighbours.device)[:, None]
        if (neighbours >= own).any():
            raise ValueError("a row's neighbours must come before it")
        ordered = neighbours.sort(dim=1).values
        if ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
            raise ValueError("a row's neighbours must be distinct")
        rows = torch.cat([neighbours, own], dim=1)
        self.used = rows >= 0
        self.rows = rows.clamp_min(0)


def factorise(blocks: Tensor, used: Tensor) -> Tensor:
    """Return the Cholesky factors of covariance blocks, with unused places independent of the rest."""
    if not used.all():
        identity = torch.eye(blocks.shape[-1], dtype=blocks.dtype, device=blocks.device)
        blocks = torch.where(used[:, :, None] & used[:, None, :], blocks, identity)
    return torch.linalg.cholesky(blocks)


def innovation_weights(factors: Tensor) -> Tensor:
    """Return, for each block, the u with u'y = (y_last - E[y_last | rest]) / sd(y_last | rest)."""
    last = torch.zeros_like(factors[..., :1])
    last[:, -1] = 1
    return torch.linalg.solve_triangular(factors.mT, last, upper=True)[..., 0]


@dataclass(frozen=True)
class Conditionals:
    """The sparse triangular U whose column i holds row i's innovation weights. UU' approximates K^-1.

    The bound sum_i ln Var(y_i | y_N(i)) is the minimum of tr(U'KU) - n - ln|UU'| over U of this pattern,
    so its gradient is that of tr(U'KU) with U held fixed.
    """

    sets: NeighbourSets
    weights: Tensor

    def variances(self) -> Tensor:
        """Return Var(y_i | y_N(i)) for every row."""
        return self.weights[:, -1].pow(-2)

    def whiten(self, matrix: Tensor) -> Tensor:
        """Return U'B for a matrix B, with no n x k x M intermediate."""
        return embedding_bag(self.sets.rows, matrix.contiguous(), per_sample_weights=self.weights, mode="sum")

    def basis(self, features: Tensor) -> Tensor:
        """Return UW, where W has orthonormal columns whose span holds U'F."""
        return self.colour(torch.linalg.qr(self.whiten(features)).Q.contiguous())

    def colour(self, matrix: Tensor) -> Tensor:
        """Return UB."""
        product = torch.zeros_like(matrix)
        for rows, weights in zip(self.sets.rows.T, self.weights.T, strict=True):
            product.index_add_(0, rows, weights[:, None] * matrix)
        return product

    def preconditioner(self, features: Tensor) -> Callable[[Tensor], Tensor]:
        """Return b -> (FF' + (UU')^-1)^-1 b, which approximates K^-1 b when U comes from R = K - FF'."""
        rows, weights = self.sets.rows, self.weights
        whitened = Nystrom(self.whiten(features), weights.new_ones(()))

        def precondition(vector: Tensor) -> Tensor:
            if vector.ndim > 1:
                return self.colour(whitened.solve(self.whiten(vector)))
            inner = whitened.solve((weights * vector[rows]).sum(1))
            return torch.zeros_like(vector).index_add_(0, rows.ravel(), (weights * inner[:, None]).ravel())

        return precondition
