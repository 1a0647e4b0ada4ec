"""Bounds on e'K^-1 e. Each holds for any v, provided that `product` really is Kv."""

from torch import Tensor

from boundlab.bounds.gp.nystrom import Nystrom


def sgpr(q: Nystrom, e: Tensor) -> Tensor:
    """Return the upper bound e'Q^-1 e."""
    return q.quadratic(e)


def cglb(q: Nystrom, e: Tensor, v: Tensor, product: Tensor) -> Tensor:
    """Return the upper bound r'Q^-1 r + 2 r'v + v'Kv, with r = e - Kv. At v = 0 it is SGPR's."""
    return q.quadratic(e - product) + lower(e, v, product)


def lower(e: Tensor, v: Tensor, product: Tensor) -> Tensor:
    """Return the lower bound 2 e'v - v'Kv for each column, which falls short by r'K^-1 r."""
    return (v * (2 * e - product)).sum(0)
