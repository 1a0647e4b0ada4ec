"""The Nystrom approximation Q, through which every bound but the plain neighbour bound goes."""

import torch
from torch import Tensor


class Nystrom:
    """Q = FF' + noise I for features F (n x M), with its determinant and inverse in O(n M^2).

    With F = K_fu L^-T and LL' = K_uu + jitter I, K - Q is a conditional covariance, so Q <= K.
    """

    def __init__(self, features: Tensor, noise: Tensor) -> None:
        self.features, self.noise = features, noise
        identity = torch.eye(features.shape[1], dtype=features.dtype, device=features.device)
        self.factor = torch.linalg.cholesky(identity + features.T @ features / noise)

    def __len__(self) -> int:
        return len(self.features)

    def information(self) -> Tensor:
        """Return ln|I + F'F / noise|."""
        return 2 * self.factor.diagonal().log().sum()

    def logdet(self) -> Tensor:
        """Return ln|Q|, which is at most ln|K|."""
        return self.information() + len(self) * self.noise.log()

    def weights(self, vectors: Tensor) -> Tensor:
        """Return F'Q^-1 b for a vector or matrix b: its ridge regression on the features."""
        projected = self.features.T @ vectors / self.noise
        columns = projected if vectors.ndim > 1 else projected[:, None]
        return torch.cholesky_solve(columns, self.factor).reshape(projected.shape)

    def solve(self, vectors: Tensor) -> Tensor:
        """Return Q^-1 b."""
        return (vectors - self.features @ self.weights(vectors)) / self.noise

    def quadratic(self, vector: Tensor) -> Tensor:
        """Return b'Q^-1 b for each column b, as the minimum over w of |b - Fw|^2 / noise + |w|^2.

        Woodbury's form is a difference of two huge numbers when the noise is small. This one is a sum of
        squares, and an error in w can only raise it. At the minimum w needs no gradient.
        """
        with torch.no_grad():
            weights = self.weights(vector)
        return (vector - self.features @ weights).square().sum(0) / self.noise + weights.square().sum(0)

    def directions(self) -> Tensor:
        """Return the n x M matrix C with Q^-1 = (I - CC') / noise."""
        whitened = torch.linalg.solve_triangular(self.factor, self.features.T, upper=False)
        return whitened.T / self.noise.sqrt()

    def missed_variances(self, prior_variances: Tensor) -> Tensor:
        """Return the diagonal of K - Q, given that of the noise-free kernel matrix."""
        return (prior_variances - self.features.square().sum(1)).clamp_min(0)
