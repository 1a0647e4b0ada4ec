"""The CPU time for the exact GP's deviations at 1,000 new rows: `predict_bounds` against GPyTorch's ways.

    python -m benchmarks.gp_brackets FILE [--rows 10000] [--ways Cholesky LOVE CG float64]

All share a Matern 3/2 kernel that is learnt from 1,000 of the rows, and nobody is charged for fitting.
GPyTorch's operators are called directly, which spares it the work that its models do for the mean.
"""

import argparse
import copy
import time
import warnings

import gpytorch
import numpy as np
import pandas as pd
import torch
from torch import Tensor

from boundlab import GPRegressor

_NEW = 1000
_CG_STEPS = 11  # the fewest that it takes
_WAYS = {way: (way, torch.float32) for way in ("Cholesky", "LOVE", "CG")} | {
    "float64": ("Cholesky", torch.float64)
}


@torch.no_grad()
def theirs(model: GPRegressor, x: Tensor, new: Tensor, way: str) -> np.ndarray:
    """Return GPyTorch's deviations, in the precision of the rows."""
    kernel, settings = copy.deepcopy(model.kernel_).to(x.dtype), gpytorch.settings
    matrix = kernel(x).evaluate_kernel().add_diagonal(x.new_tensor(model.noise_))
    cross = kernel(x, new).to_dense()
    with (
        settings.max_cholesky_size(len(x) if way == "Cholesky" else 0),
        settings.max_cg_iterations(_CG_STEPS),
        settings.max_lanczos_quadrature_iterations(_CG_STEPS),
        settings.cg_tolerance(settings.eval_cg_tolerance.value()),
    ):
        if way == "LOVE":
            explained = (matrix.root_inv_decomposition().root.to_dense().T @ cross).square().sum(0)
        elif way == "Cholesky":
            explained = matrix.cholesky().solve(cross).square().sum(0)
        else:
            explained = matrix.inv_quad(cross, reduce_inv_quad=False)
    return (kernel(new, diag=True) + model.noise_ - explained).clamp_min(0).sqrt().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--ways", nargs="+", choices=_WAYS, default=list(_WAYS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    table = np.random.default_rng(0).permutation(pd.read_parquet(arguments.file).to_numpy(float))
    known = table[_NEW:][: arguments.rows]
    table = ((table - known.mean(0)) / known.std(0))[: _NEW + len(known), known.std(0) > 0]
    new, x, y = table[:_NEW, :-1], table[_NEW:, :-1], table[_NEW:, -1]
    learnt = GPRegressor(independent=True).fit(x[:1000], y[:1000])
    model = GPRegressor(kernel=learnt.kernel_, noise=learnt.noise_, max_iter=0, independent=True).fit(x, y)

    started = time.process_time()
    low, high = model.predict_bounds(new)[["std_lower", "std_upper"]].to_numpy().T
    print(f"predict_bounds: {time.process_time() - started:.1f} s, at most {(high / low - 1).max():.2g} wide")

    def tell(name: str, found: np.ndarray) -> None:
        error = np.maximum(found / high - 1, 1 - found / low).clip(0).max()
        print(f"{name}: {time.process_time() - started:.1f} s, worst error {error:.2g}", flush=True)

    started = time.process_time()
    tell("return_std", model.predict(new, return_std=True)[1])
    for name in arguments.ways:
        (way, dtype), started = _WAYS[name], time.process_time()
        tell(f"GPyTorch's {name}", theirs(model, *(torch.tensor(a, dtype=dtype) for a in (x, new)), way))


if __name__ == "__main__":
    main()
