"""How many new rows the default 95% intervals cover, after a fit to few rows.

    python -m benchmarks.gp_small [FILE...] [--seeds 5]

A file's last column is the target. With no file, three tables are made up. Each fit is tested on 400 rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from boundlab import GPRegressor

_MADE_UP = {
    "sine": (1, lambda x: np.sin(6 * x[0])),
    "plane": (3, lambda x: x[0] + x[1]),
    "friedman": (6, lambda x: 2 * np.sin(np.pi * x[0] * x[1]) + 4 * (x[2] - 0.5) ** 2 + 2 * x[3] + x[4]),
}


def coverage(source: str, rows: int, seed: int) -> float:
    """Return the share of new rows within 1.96 std of their prediction."""
    random = np.random.default_rng([seed, rows])
    if source in _MADE_UP:
        columns, curve = _MADE_UP[source]
        x = random.uniform(size=(rows + 400, columns))
        y = curve(x.T) + 0.3 * random.normal(size=len(x))
    else:
        table = random.permutation(pd.read_parquet(source).to_numpy(float))[: rows + 400]
        x, y = table[:, :-1], table[:, -1]
    model = GPRegressor(kernel="auto", independent=True).fit(x[:rows], y[:rows])
    return model.evaluate(x[rows:], y[rows:])["coverage"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", metavar="FILE", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, nargs="+", default=[15, 30, 100])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for rows in arguments.rows:
        found = []
        for source in arguments.sources or _MADE_UP:
            found.append([coverage(source, rows, seed) for seed in range(100, 100 + arguments.seeds)])
            print(f"{rows} rows of {source}: {np.mean(found[-1]):.1%}", flush=True)
        error = np.std(found, ddof=1) / np.size(found) ** 0.5
        print(f"{rows} rows, in all: {np.mean(found):.1%}, with a standard error of {error:.1%}", flush=True)
