"""`GPRegressor(kernel="auto")` against scikit-learn's default boosting, on up to 500 rows of everyday tables.

    python -m benchmarks.gp_everyday FILE... [--seeds 3]

The target is each file's last column. The test rows are up to 2,000 of the others.
"""

import argparse
import warnings
from statistics import geometric_mean

from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error

from boundlab import GPRegressor
from study.data.sources import Sources


def ratio(source: str, seed: int) -> float:
    """Return our test RMSE over boosting's."""
    data = Sources(classes=False).load(source)
    X = data.inputs.astype(dict.fromkeys(data.inputs.select_dtypes("str"), "category"))
    X = X.sample(frac=1, random_state=seed)
    y, rows = data.target[X.index].to_numpy(float), min(500, 3 * len(X) // 4)
    ours, theirs = (
        root_mean_squared_error(y[rows:][:2000], model.fit(X[:rows], y[:rows]).predict(X[rows:][:2000]))
        for model in (
            GPRegressor(kernel="auto", independent=True),
            HistGradientBoostingRegressor(random_state=seed),
        )
    )
    return ours / theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", metavar="FILE", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, means = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for source in arguments.sources:
        ratios = [ratio(source, seed) for seed in range(10, 10 + arguments.seeds)]
        means.append(geometric_mean(ratios))
        print(f"{source}: {means[-1]:.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)
    print(f"geometric mean: {geometric_mean(means):.3f}")
