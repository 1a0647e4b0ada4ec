"""Cholesky factors of matrices that rounding has made slightly indefinite."""

import torch
from torch import Tensor

_ATTEMPTS = 8


def jittered_cholesky(matrix: Tensor, jitter: Tensor | float) -> Tensor:
    """Return the factor of matrix + jitter I, raising the jitter tenfold for each matrix that fails.

    Only for the covariance of variables that are conditioned on. Jitter there is extra noise on them, which
    can only raise a conditional variance, so upper bounds stay upper bounds.
    """
    identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    jitters = jitter * matrix.new_ones(matrix.shape[:-2])
    for _ in range(_ATTEMPTS):
        factor, failed = torch.linalg.cholesky_ex(matrix + jitters[..., None, None] * identity)
        if not failed.any():
            return factor
        jitters = torch.where(failed > 0, 10 * jitters, jitters)
    raise torch.linalg.LinAlgError("a covariance matrix is not positive definite, even with jitter")
