"""The randomised bracket on ln|K|. docs/explanations/gp-bounds.md has the proof.

For A = U'KU with a unit diagonal, ln|K| = sum ln d_i - S. S is the trace of g(A), with g(x) = x - 1 - ln x.
"""

import math
from collections.abc import Callable

import torch
from scipy.optimize import brentq
from torch import Tensor

_EVENTS = 4  # S from each side, the norm of g(A), and the least eigenvalue
_LEAST_STEPS = 2  # Gauss's rule with one node is not exact for (x - 1)^2, which the bound on the norm needs
_ENOUGH = 0.1  # of the width that chance leaves, below which further steps gain little


def least_share(probes: int, delta: float) -> float:
    """Return the t for which the mean of z'Mz is below t tr(M) with at most one event's share of delta."""
    exponent = 2 * math.log(_EVENTS / delta) / probes
    return math.exp(brentq(lambda log: math.expm1(log) - log - exponent, -2 - exponent, 0)) * (1 - 1e-9)


def shortfall(
    multiply: Callable[[Tensor], Tensor],
    probes: Tensor,
    floor: float,
    delta: float,
    enough: Callable[[int], bool],
) -> tuple[float, float, int]:
    """Return bounds on S from below and above, which hold from the second step on, and the steps taken.

    Args:
        multiply: Returns A times a matrix.
        probes: Independent standard Gaussian columns, which nothing else has depended on.
        floor: At most the least eigenvalue of A, but for one event's share of delta.
        enough: Told the steps so far, says whether to stop although the bracket could still narrow.
    """
    (n, count), lengths = probes.shape, probes.norm(dim=0)
    ratio = math.log(_EVENTS / delta) / count
    vectors, earlier, alphas, betas = (
        probes / lengths,
        torch.zeros_like(probes),
        [],
        [probes.new_zeros(count)],
    )
    while True:
        moved = multiply(vectors) - betas[-1] * earlier
        alphas.append((vectors * moved).sum(0))
        moved -= alphas[-1] * vectors
        betas.append(moved.norm(dim=0))
        # A probe that has run out of directions starts again, on a branch that has no weight.
        earlier, vectors = vectors, torch.where(betas[-1] > 0, moved / betas[-1], vectors)
        if len(alphas) < _LEAST_STEPS:
            continue
        rules = _means(torch.stack(alphas, 1), torch.stack(betas[1:], 1), floor / 2, 2.0 * n)
        low, high, squared = ((lengths.square() * rule).mean().item() for rule in rules)
        norm = math.sqrt(max(0.0, squared) / least_share(count, delta))
        chance = 2 * norm * math.sqrt(ratio)
        if not high - low > _ENOUGH * chance + 1e-9 * n or len(alphas) >= n or enough(len(alphas)):
            return low - chance - 2 * norm * ratio, high + chance, len(alphas)


def _means(alphas: Tensor, betas: Tensor, floor: float, ceiling: float) -> tuple[Tensor, Tensor, Tensor]:
    """For each unit probe z, bound z'g(A)z from below and above, and z'g(A)^2 z from above."""
    nodes, vectors = torch.linalg.eigh(_tridiagonal(alphas, betas[:, :-1]))
    # Radau's rule has one more node, and its last entry is chosen to put that at the floor.
    last = floor + betas[:, -1].square() * (vectors[:, -1].square() / (nodes - floor)).sum(1)
    more_nodes, more_vectors = torch.linalg.eigh(_tridiagonal(torch.cat([alphas, last[:, None]], 1), betas))
    (gauss, gauss_squared, gauss_log), (radau, _, radau_log) = (
        [(weights[:, 0].square() * f).sum(1) for f in (g, g.square(), (at / ceiling).log().square())]
        for at, weights in (
            (nodes, vectors),
            (torch.cat([torch.full_like(last[:, None], floor), more_nodes[:, 1:]], 1), more_vectors),
        )
        for g in [at - 1 - at.log()]
    )
    return gauss, radau, gauss_squared + (radau_log - gauss_log).clamp_min(0)


def _tridiagonal(diagonal: Tensor, beside: Tensor) -> Tensor:
    return diagonal.diag_embed() + beside.diag_embed(1) + beside.diag_embed(-1)
