"""Random Gaussian-process problems in dense algebra, which shares no code with the bounds."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from hypothesis import settings
from hypothesis import strategies as st
from torch import Tensor

from boundlab.bounds.gp.conditionals import Conditionals, NeighbourSets, factorise, innovation_weights
from boundlab.bounds.gp.nystrom import Nystrom

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@dataclass
class Case:
    matrix: Tensor
    q: Nystrom
    e: Tensor
    sets: NeighbourSets

    @property
    def dense_q(self) -> Tensor:
        return self.q.features @ self.q.features.T + self.q.noise * torch.eye(
            len(self.e), dtype=torch.float64
        )

    @property
    def residual(self) -> Tensor:
        return self.matrix - self.q.features @ self.q.features.T

    def conditionals(self, matrix: Tensor) -> Conditionals:
        blocks = matrix[self.sets.rows[:, :, None], self.sets.rows[:, None, :]]
        return Conditionals(self.sets, innovation_weights(factorise(blocks, self.sets.used)))


def make_case(n: int, m: int, k: int, noise: float, decay: float, seed: int) -> Case:
    """Any covariance at all, with eigenvalues that fall at the rate `decay`, and random neighbour sets."""
    generator = torch.Generator().manual_seed(seed)
    root = torch.randn(n, n, generator=generator, dtype=torch.float64) * (-decay * torch.arange(n)).exp()
    kernel, m = root @ root.T, min(m, n)
    identity = torch.eye(n, dtype=torch.float64)
    factor = torch.linalg.cholesky(kernel[:m, :m] + 1e-10 * identity[:m, :m])
    features = torch.linalg.solve_triangular(factor, kernel[:m], upper=False).T
    neighbours = torch.full((n, k), -1)
    for row in range(n):
        neighbours[row, : min(row, k)] = torch.randperm(row, generator=generator)[:k]
    q = Nystrom(features, torch.tensor(noise, dtype=torch.float64))
    e = torch.randn(n, generator=generator, dtype=torch.float64)
    return Case(kernel + noise * identity, q, e, NeighbourSets(neighbours))


cases = st.builds(
    make_case,
    n=st.integers(1, 30),
    m=st.integers(1, 12),
    k=st.integers(0, 10),
    noise=st.floats(-4, 1).map(lambda exponent: 10**exponent),
    decay=st.floats(0, 1),
    seed=st.integers(0, 10**6),
)


def ascending(*values: Tensor | float) -> bool:
    """Whether the values are in order, up to the rounding of the dense oracle."""
    numbers = [float(value) for value in values]
    return all(a <= b + 1e-7 * (1 + abs(b)) for a, b in pairwise(numbers))
