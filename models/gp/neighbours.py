"""Choosing the rows that each row is conditioned on. Any choice gives a bound; a good one, a tight bound."""

import torch
from torch import Tensor

from boundlab.bounds.gp.conditionals import NeighbourSets
from boundlab.models.gp.blockwise import MemoryBudget
from boundlab.models.gp.prior import Prior

_CANDIDATES_PER_NEIGHBOUR = 4


@torch.no_grad()
def choose_neighbours(prior: Prior, x: Tensor, count: int, budget: MemoryBudget) -> NeighbourSets:
    """Give each row `count` earlier rows: of its nearest, those that most lower its variance."""
    count = min(count, len(x) - 1)
    candidates = _nearest_earlier(prior, x, min(_CANDIDATES_PER_NEIGHBOUR * count, len(x) - 1), budget)
    # Selection takes `count` small steps per chunk, so chunks are larger than a cache would like.
    chunks = budget.chunks(len(x), (candidates.shape[1] + 1) ** 2 // 4)
    return NeighbourSets(torch.cat([_most_informative(prior, x, c, candidates[c], count) for c in chunks]))


def _nearest_earlier(prior: Prior, x: Tensor, count: int, budget: MemoryBudget) -> Tensor:
    index = torch.arange(len(x), device=x.device)
    nearest = index.new_full((len(x), count), -1)
    for rows in budget.chunks(len(x), len(x) // 8):
        remoteness = prior.remoteness(x[rows], x[: rows.stop])
        remoteness[:, rows].masked_fill_(index[rows] >= index[rows, None], torch.inf)
        found = remoteness.topk(min(count, rows.stop), largest=False, sorted=False).indices
        nearest[rows, : found.shape[1]] = found.where(found < index[rows, None], -1)
    return nearest


def _most_informative(prior: Prior, x: Tensor, rows: slice, candidates: Tensor, count: int) -> Tensor:
    """Select forward: the nearest rows often repeat one another, and then a farther one tells more."""
    batch = torch.arange(len(candidates), device=x.device)
    points = x[candidates.clamp_min(0)]
    blocks = prior.covariance(points, points)
    variances = blocks.diagonal(dim1=1, dim2=2) + prior.noise
    with_target = prior.covariance(x[rows, None], points)[:, 0]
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
