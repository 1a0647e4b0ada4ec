"""The neighbour conditionals of a prior, and the gradients of what is built from them."""

from collections.abc import Iterator

import torch
from torch import Tensor

from boundlab.bounds.gp import logdet
from boundlab.bounds.gp.conditionals import Conditionals, NeighbourSets, factorise, innovation_weights
from boundlab.bounds.gp.likelihood import log_marginal_likelihood
from boundlab.bounds.gp.nystrom import Nystrom
from boundlab.models.gp.blockwise import MemoryBudget, inner, with_gradient
from boundlab.models.gp.prior import Prior


class NeighbourBounds:
    """The two neighbour bounds on ln|K|: from the conditionals of K, and from those of R = K - FF'."""

    def __init__(
        self, prior: Prior, x: Tensor, sets: NeighbourSets, q: Nystrom, budget: MemoryBudget
    ) -> None:
        self._prior, self._x, self._q = prior, x, q
        self._chunks = budget.chunks(len(x), sets.rows.shape[1] ** 2)
        plain, residual = x.new_empty(sets.rows.shape), x.new_empty(sets.rows.shape)
        with torch.no_grad():
            features = q.features.contiguous()
            for chunk in self._chunks:
                rows, used = sets.rows[chunk], sets.used[chunk]
                blocks = prior.noisy_covariance(x[rows])
                plain[chunk] = innovation_weights(factorise(blocks, used))
                subtract_features(blocks, features, rows, budget)
                residual[chunk] = innovation_weights(factorise(blocks, used))
        self.of_kernel, self.of_residual = Conditionals(sets, plain), Conditionals(sets, residual)

    def plain(self) -> Tensor:
        return logdet.neighbour(self._variances(self.of_kernel))

    def with_inducing_points(self) -> Tensor:
        bound = logdet.neighbour_inducing(self._q, self._variances(self.of_residual))
        if not self._q.features.requires_grad:
            return bound
        # tr(U'RU) = tr(U'KU) - |U'F|^2. The second term enters here, with its gradient and no value.
        through_features = self.of_residual.whiten(self._q.features).square().sum()
        return bound - (through_features - through_features.detach())

    def tightest(self) -> Tensor:
        """Return the smaller of the two, building only its graph."""
        with torch.no_grad():
            residual = logdet.neighbour_inducing(self._q, self.of_residual.variances())
            plain_wins = logdet.neighbour(self.of_kernel.variances()) <= residual
        return self.plain() if plain_wins else self.with_inducing_points()

    def _variances(self, conditionals: Conditionals) -> Tensor:
        variances = conditionals.variances()

        def pullback(grad: Tensor) -> Iterator[Tensor]:
            # d Var_i = Var_i u_i' dK u_i, as the weights u_i minimise the variance.
            u = conditionals.weights
            left = u * (grad * variances)[:, None]
            return _bilinear_forms(self._prior, self._x, conditionals.sets, left, u, self._chunks)

        return with_gradient(variances, self._prior, pullback)


def subtract_features(blocks: Tensor, features: Tensor, rows: Tensor, budget: MemoryBudget) -> None:
    """Take F_S F_S' from each block, in place, where S is that block's line of `rows`."""
    for part in budget.chunks(len(rows), rows.shape[1] * features.shape[1]):
        gathered = features.index_select(0, rows[part].ravel()).unflatten(0, rows[part].shape)
        blocks[part].baddbmm_(gathered, gathered.mT, alpha=-1)


def vecchia_likelihood(
    prior: Prior, x: Tensor, y: Tensor, sets: NeighbourSets, budget: MemoryBudget
) -> Tensor:
    """Return sum_i ln p(y_i | y_N(i)) over the rows that have a set, in O(k^3) each. It is NOT a bound."""
    chunks = budget.chunks(len(sets.rows), sets.rows.shape[1] ** 2)
    u, solved = x.new_empty(sets.rows.shape), x.new_empty(sets.rows.shape)
    errors = (y - prior.mean)[sets.rows] * sets.used
    with torch.no_grad():
        for chunk in chunks:
            factors = factorise(prior.noisy_covariance(x[sets.rows[chunk]]), sets.used[chunk])
            u[chunk] = innovation_weights(factors)
            half = torch.linalg.solve_triangular(factors, errors[chunk, :, None], upper=False)
            half[:, -1] = 0  # What is left solves with the neighbours alone.
            solved[chunk] = torch.linalg.solve_triangular(factors.mT, half, upper=True)[..., 0]
    innovations = (u * errors).sum(1)

    def pullback(grad: Tensor) -> Iterator[Tensor]:
        # For innovation z and s = K_NN^-1 e_N, d(ln Var + z^2) = ((1 - z^2) u - 2 z s)' dK u.
        z = innovations.detach()[:, None]
        left = grad * ((1 - z.square()) * u - 2 * z * solved)
        return _bilinear_forms(prior, x, sets, left, u, chunks)

    # The pullback carries the kernel's gradient of both terms; autograd carries the mean's.
    determinant = with_gradient(-2 * u[:, -1].log().sum(), prior, pullback)
    return log_marginal_likelihood(len(u), determinant, innovations.square().sum())


def _bilinear_forms(
    prior: Prior, x: Tensor, sets: NeighbourSets, left: Tensor, right: Tensor, chunks: list[slice]
) -> Iterator[Tensor]:
    """Yield sum_i left_i' K_i right_i in parts, where K_i is the block of row i and its neighbours."""
    yield prior.noise * inner(left, right)
    for chunk in chunks:
        points = x[sets.rows[chunk]]
        yield inner(left[chunk, :, None] * right[chunk, None], prior.covariance(points, points))
