"""The suite that times a product with K and its gradient, fused and in torch."""

import time
from collections.abc import Iterator
from unittest.mock import patch

import torch

from benchmarks.figures import DisagreementError, Figure
from benchmarks.setup import Setup
from boundlab.models.gp.blockwise import KernelMatrix, MemoryBudget
from boundlab.models.gp.kernels import named_kernel
from boundlab.models.gp.prior import Prior


def product(setup: Setup) -> Iterator[Figure]:
    """No block is kept, as in a large fit."""
    torch.set_num_threads(1)
    rows, random = 1000 if setup.quick else 10_000, torch.Generator().manual_seed(0)
    for columns in (7, 26):
        x, v = torch.randn(rows, columns + 1, generator=random, dtype=torch.float64).tensor_split(
            [columns], 1
        )
        prior, seconds, answers = Prior(named_kernel("matern32", columns), 0.1, 0), ([], []), [None, None]
        prior.kernel.base_kernel.lengthscale = columns**0.5
        for _ in range(1 if setup.quick else 3):
            for place, compiler in enumerate([{}, {"CC": "none"}]):
                with patch.dict("os.environ", compiler):
                    matrix = KernelMatrix(prior, x, MemoryBudget(16, x.device))
                started, vector = time.process_time(), v[:, 0].contiguous()
                found = matrix.differentiable(vector, matrix.multiply(vector))
                gradient = torch.autograd.grad(found @ vector, prior.kernel.base_kernel.raw_lengthscale)[0]
                seconds[place].append(time.process_time() - started)
                answers[place] = torch.cat([found.detach(), gradient.ravel()])
        if not torch.allclose(*answers, rtol=1e-8, atol=1e-8):
            raise DisagreementError("the fused product differs from torch's")
        yield Figure(f"Kv and its gradient, {rows:,} x {columns}", "torch", *seconds, least=3)
