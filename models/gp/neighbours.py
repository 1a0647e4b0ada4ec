"""Choosing the rows that each row is conditioned on. Any choice gives a bound; a good one, a tight bound."""

import torch
from torch import Tensor

from boundlab.bounds.gp.conditionals import NeighbourSets
from boundlab.models.gp.blockwise import MemoryBudget
from boundlab.models.gp.prior import Prior

_CANDIDATES_PER_NEIGHBOUR = 4


@torch.no_grad()
def choose_neighbours(
    prior: Prior, x: Tensor, count: int, budget: MemoryBudget, first: int = 0, groups: Tensor | None = None
) -> NeighbourSets:
    """Give each row from the `first` on `count` earlier rows: of its nearest, those that tell most of it.

    With `groups`, none is of the row's own group.
    """
    count, parts = min(count, len(x) - 1), prior.parts()
    each = min(-(-_CANDIDATES_PER_NEIGHBOUR * count // len(parts)), len(x) - 1)
    candidates = torch.cat([_nearest_earlier(part, x, each, budget, first, groups) for part in parts], 1)
    if len(parts) > 1:
        candidates = candidates.sort(1).values
        candidates[:, 1:].masked_fill_(candidates.diff() == 0, -1)
    # Selection takes `count` small steps per chunk, so chunks are larger than a cache would like.
    chosen = candidates.new_empty(len(candidates), count)
    for chunk in budget.chunks(len(candidates), (candidates.shape[1] + 1) ** 2 // 4):
        chosen[chunk] = _most_informative(prior, x, x[first:][chunk], candidates[chunk], count)
    return NeighbourSets(chosen, first)


def _nearest_earlier(
    prior: Prior, x: Tensor, count: int, budget: MemoryBudget, first: int, groups: Tensor | None
) -> Tensor:
    index = torch.arange(len(x), device=x.device)
    nearest = index.new_full((len(x) - first, count), -1)
    for places in reversed(budget.strips(len(nearest), len(x))):  # so each fits the memory of the last
        rows = slice(first + places.start, first + places.stop)
        remoteness = prior.remoteness(x[rows], x[: rows.stop])
        remoteness[:, rows].masked_fill_(index[rows] >= index[rows, None], torch.inf)
        if groups is not None:
            remoteness.masked_fill_(groups[: rows.stop] == groups[rows, None], torch.inf)
        values, found = remoteness.topk(min(count, rows.stop), largest=False, sorted=False)
        nearest[places, : found.shape[1]] = found.where(values < torch.inf, -1)
    return nearest


def _most_informative(prior: Prior, x: Tensor, rows: Tensor, candidates: Tensor, count: int) -> Tensor:
    """Select forward: the nearest rows often repeat one another, and then a farther one tells more."""
    batch = torch.arange(len(candidates), device=x.device)
    points = x[candidates.clamp_min(0)]
    blocks = prior.covariance(points, points)
    variances = blocks.diagonal(dim1=1, dim2=2) + prior.noise
    with_target = prior.covariance(rows[:, None], points)[:, 0]
    available = candidates >= 0
    factor = x.new_zeros(len(candidates), count, candidates.shape[1])
    chosen = candidates.new_empty(len(candidates), count)
    for step in range(count):
        gains = (with_target.square() / variances).nan_to_num_(0).masked_fill_(~available, -1)
        best = gains.argmax(1)
        chosen[:, step] = candidates[batch, best].where(available[batch, best], -1)
        available[batch, best] = False
        scale = variances[batch, best, None].rsqrt()
        explained = factor[batch, :step, best][:, None] @ factor[:, :step]
        factor[:, step] = column = (blocks[batch, best] - explained[:, 0]) * scale
        with_target = with_target - column * (with_target[batch, best, None] * scale)
        variances = (variances - column.square()).clamp_min(prior.noise)
    return chosen
