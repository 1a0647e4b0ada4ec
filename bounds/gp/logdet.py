"""Upper bounds on ln|K|. `missed` is the diagonal of K - Q, and `excess` is tr(Q^-1 (K - Q))."""

import torch
from torch import Tensor

from boundlab.bounds.gp.nystrom import Nystrom


def sgpr(q: Nystrom, missed: Tensor) -> Tensor:
    """Return ln|Q| + tr(K - Q) / noise (Titsias, 2009)."""
    return q.logdet() + missed.sum() / q.noise


def cglb(q: Nystrom, missed: Tensor) -> Tensor:
    """Return ln|Q| + n ln(1 + tr(K - Q) / (n noise)) (Artemev, Burt and van der Wilk, 2021)."""
    return q.logdet() + len(q) * (missed.mean() / q.noise).log1p()


def pointwise(q: Nystrom, missed: Tensor) -> Tensor:
    """Return ln|Q| + sum_i ln(1 + (K - Q)_ii / noise) (Titsias, 2025)."""
    return q.logdet() + (missed / q.noise).log1p().sum()


def osgpr(q: Nystrom, excess: Tensor) -> Tensor:
    """Return ln|Q| + tr(Q^-1 (K - Q)) (Shi, Titsias and Mnih, 2020)."""
    return q.logdet() + excess


def cglb_expensive(q: Nystrom, excess: Tensor) -> Tensor:
    """Return ln|Q| + n ln(tr(Q^-1 K) / n) (Artemev, Burt and van der Wilk, 2021)."""
    return q.logdet() + len(q) * (excess / len(q)).log1p()


def neighbour(variances: Tensor) -> Tensor:
    """Return sum_i ln Var(y_i | y_N(i)), given those variances under K, for any sets of earlier rows."""
    return variances.log().sum()


def neighbour_inducing(q: Nystrom, variances: Tensor) -> Tensor:
    """Return ln|I + F'F / noise| + sum_i ln Var(y_i | y_N(i)), given those variances under R = K - FF'."""
    return q.information() + neighbour(variances)


def neighbour_projected(q: Nystrom, variances: Tensor, basis: Tensor, product: Tensor) -> Tensor:
    """Return sum_i ln Var(y_i | y_N(i)) + ln|B'KB| + M - tr(B'RB), with the variances under R = K - FF'.

    `basis` is B = `Conditionals.basis(F)` and `product` is KB. Along the M directions in which the inducing
    points act, this has K itself where `neighbour_inducing` assumes the worst.
    """
    along_basis = (basis * product).sum() - (q.features.T @ basis).square().sum()
    factor, failed = torch.linalg.cholesky_ex(basis.T @ product)
    # Infinity is an upper bound too, and leaves the bracket to the other two.
    determinant = torch.where(failed > 0, torch.inf, 2 * factor.diagonal().log().sum())
    return neighbour(variances) + determinant + basis.shape[1] - along_basis


def excess_trace(q: Nystrom, missed: Tensor, directions: Tensor, captured: Tensor) -> Tensor:
    """Return tr(Q^-1 (K - Q)), given C = q.directions() and captured = tr(C' (K - noise I) C)."""
    along_directions = captured - (q.features.T @ directions).square().sum()
    # Both clamps hold in exact arithmetic, as 0 <= CC' <= I.
    return (missed.sum() - along_directions.clamp_min(0)).clamp_min(0) / q.noise
