"""Train the exact GP, CGLB and the neighbour bound on 4,000 rows; compare their slack and their predictions.

    python benchmarks/gp_accuracy.py DATA_DIR [--data NAME...] [--methods METHOD...]

Prints one JSON object per data set and method. The exact GP's also holds the slack of every bound on the
log-determinant at its hyperparameters, in nats of the LML per row.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

from boundlab import GPRegressor


def measure(table: np.ndarray, model: GPRegressor, rows: int) -> dict[str, object]:
    train, test = table[:rows], table[rows : 2 * rows]
    start = time.process_time()
    model.fit(train[:, :-1], train[:, -1])
    seconds = time.process_time() - start
    mean, std = model.predict(test[:, :-1], return_std=True)
    errors, std = (test[:, -1] - mean) / train[:, -1].std(), std / train[:, -1].std()
    result = {
        "rmse": np.sqrt(np.mean(errors**2)),
        "nlpd": np.mean(np.log(2 * np.pi * std**2) + (errors / std) ** 2) / 2,
        "lower_per_row": model.lml_lower_ / rows,
        "upper_per_row": model.lml_upper_ / rows,
        "noise": model.noise_,
        "iterations": model.n_iter_,
        "cg_steps": sum(entry["cg_steps"] for entry in model.history_),
        "stop_reason": model.stop_reason_,
        "cpu_seconds": seconds,
    }
    if model.method == "exact":
        found = model.process_.logdet_slacks()
        result["slack"] = {name: slack / rows for name, slack in found.items()}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--data", nargs="+", default=["pol", "elevators", "bike", "kin40k", "protein"])
    parser.add_argument("--methods", nargs="+", default=["exact", "cglb", "neighbour"])
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--max-iter", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="picks the split")
    parser.add_argument("--noise-guard", type=float)
    arguments = parser.parse_args()
    for name in arguments.data:
        table = pd.read_parquet(arguments.data_dir / f"{name}.parquet").to_numpy(float)
        table = table[np.random.default_rng(arguments.seed).permutation(len(table))]
        for method in arguments.methods:
            model = GPRegressor(
                method,
                max_iter=arguments.max_iter,
                noise_guard=arguments.noise_guard,
                start="unit",
                independent=True,
            )
            result = measure(table, model, arguments.rows)
            print(json.dumps({"dataset": name, "method": method, **result}), flush=True)


if __name__ == "__main__":
    main()
