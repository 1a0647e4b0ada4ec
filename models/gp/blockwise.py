"""Products with the kernel matrix and their gradients, a block at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from boundlab.models.gp.fused import Fused
from boundlab.models.gp.prior import Prior

# Entries in a block: few enough to stay in a CPU's cache, and enough to fill a GPU.
_CPU_BLOCK, _GPU_BLOCK = 2**17, 2**24
# Blocks alive while one is differentiated, with room for a composite kernel.
_WORKING_BLOCKS = 16
_FEW_COLUMNS = 12
_MOST_ROUGHNESS = 0.02  # of the noise
_STRIP = 32  # rows, at least, where the memory allows it

Pullback = Callable[[Tensor], Iterable[Tensor]]


class MemoryBudget:
    """Divides `mebibytes` between the block being worked on and the blocks of K that are kept."""

    def __init__(self, mebibytes: float, device: torch.device) -> None:
        entries = int(mebibytes * 2**20 / 8)
        # A GPU's blocks could take all of the memory, and each step would then build K again.
        largest = _CPU_BLOCK if device.type == "cpu" else min(_GPU_BLOCK, entries // (4 * _WORKING_BLOCKS))
        self.block = max(1, min(largest, entries // _WORKING_BLOCKS))
        self.kept = entries - _WORKING_BLOCKS * self.block

    def chunks(self, n: int, entries_per_row: int) -> list[slice]:
        """Cut n rows into runs that each fill one block."""
        size = max(1, self.block // max(1, entries_per_row))
        return [slice(start, min(n, start + size)) for start in range(0, n, size)]

    def strips(self, n: int, length: int) -> list[slice]:
        """Cut n rows into strips of a few blocks: thinner ones would make every solve wait on memory."""
        spare = self.kept // (_WORKING_BLOCKS * length + 1)
        return self.chunks(n, min(length // 8 + 1, self.block // max(1, min(_STRIP, spare))))

    def sides(self, n: int) -> list[slice]:
        """Cut n rows into the sides of square blocks."""
        return self.chunks(n, math.isqrt(self.block))


def with_gradient(value: Tensor, prior: Prior, pullback: Pullback) -> Tensor:
    """Return `value`, made differentiable in the prior's parameters without storing a graph.

    `pullback(grad)` yields scalars whose gradients sum to that of <grad, value>. Each is differentiated and
    dropped before the next is built, so only one block's graph is ever alive.
    """
    return _Deferred.apply(value, pullback, *(p for p in prior.parameters() if p.requires_grad))


class _Deferred(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, pullback: Pullback, *parameters: Tensor) -> Tensor:
        ctx.pullback, ctx.parameters = pullback, parameters
        return value.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        totals = [torch.zeros_like(parameter) for parameter in ctx.parameters]
        with torch.enable_grad():
            for term in ctx.pullback(grad):
                if term.requires_grad:  # A kernel may have nothing to learn.
                    parts = torch.autograd.grad(term, ctx.parameters, materialize_grads=True)
                    totals = [total + part for total, part in zip(totals, parts, strict=True)]
        return None, None, *totals


def inner(weights: Tensor, block: Tensor) -> Tensor:
    """Return the sum of weights * block, without storing the products. It is for gradients only.

    A long dot product rounds its small terms away, which can break a tight bound. Values use `Tensor.sum`,
    which adds pairwise.
    """
    return weights.reshape(-1) @ block.reshape(-1)


class KernelMatrix:
    """K at the prior's present parameters. Of its lower triangle, as many blocks as fit are kept."""

    def __init__(self, prior: Prior, x: Tensor, budget: MemoryBudget) -> None:
        self._prior, self._x = prior, x
        sides = budget.sides(len(x))
        self._pairs = [(rows, columns) for i, rows in enumerate(sides) for columns in sides[: i + 1]]
        self._kept: list[Tensor] = []
        self._capacity = budget.kept // sides[0].stop ** 2
        self._fused = Fused.of(prior.kernel, x)

    @torch.no_grad()
    def multiply(self, vectors: Tensor) -> Tensor:
        """Return KB for a vector or matrix B."""
        return self.multiply_noise_free(vectors) + self._prior.noise * vectors

    @torch.no_grad()
    def multiply_noise_free(self, vectors: Tensor) -> Tensor:
        """Return (K - noise I) B."""
        # A kept block is quicker to read than to compute only where rows have many columns.
        mostly_kept = len(self._pairs) <= 2 * self._capacity
        if self._fused and vectors.ndim == 1 and (self._x.shape[1] <= _FEW_COLUMNS or not mostly_kept):
            return self._fused.multiply(vectors)
        if self._fused and vectors.ndim == 2 and not mostly_kept:
            return self._fused.multiply_many(vectors)
        product = torch.zeros_like(vectors)
        for index, (rows, columns) in enumerate(self._pairs):
            if index < len(self._kept):
                block = self._kept[index]
            else:
                block = self._block(rows, columns)
                if index < self._capacity:
                    self._kept.append(block)
            product[rows] += block @ vectors[columns]
            if rows != columns:
                product[columns] += block.T @ vectors[rows]
        return product

    @torch.no_grad()
    def rough(self) -> Callable[[Tensor], Tensor] | None:
        """Return v -> about Kv, in float32 and so twice as fast, if the noise far outweighs its errors."""
        prior, x = self._prior, self._x
        error = torch.finfo(torch.float32).eps * math.sqrt(len(x)) * prior.variances(x).max()
        if error > _MOST_ROUGHNESS * prior.noise or not (single := Fused.of(prior.kernel, x.float())):
            return None
        return lambda vector: single.multiply(vector) + prior.noise * vector

    def differentiable(self, vectors: Tensor, product: Tensor, *, noisy: bool = True) -> Tensor:
        """Return `product`, which is KB (or (K - noise I) B), with its gradient for B held fixed."""
        if not torch.is_grad_enabled():
            return product
        self._kept.clear()  # The gradient rebuilds each block, and its other terms need the room.

        def pullback(grad: Tensor) -> Iterator[Tensor]:
            left, right = grad.reshape(len(grad), -1), vectors.reshape(len(grad), -1)
            # A block below the diagonal stands for its mirror image too.
            left, right = torch.cat([left, right], dim=1), torch.cat([right, left], dim=1)
            if fused := vectors.ndim == 1 and self._fused:
                yield from fused.bilinear(grad, vectors)
            for rows, columns in [] if fused else self._pairs:
                share = 0.5 if rows == columns else 1.0
                yield inner(share * left[rows] @ right[columns].T, self._block(rows, columns))
            if noisy:
                yield self._prior.noise * inner(grad, vectors)

        return with_gradient(product, self._prior, pullback)

    def _block(self, rows: slice, columns: slice) -> Tensor:
        return self._prior.covariance(self._x[rows], self._x[columns])
