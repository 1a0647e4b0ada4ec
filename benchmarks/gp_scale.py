"""Time and peak memory on the whole training split of a data set (67% of its rows).

    python benchmarks/gp_scale.py DATA_DIR/protein.parquet neighbour    # a whole fit, at the defaults
    python benchmarks/gp_scale.py DATA_DIR/protein.parquet cglb --max-iter 1

Prints one JSON object. Peak memory is the process's largest resident set, prediction included (Linux).
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from boundlab import GPRegressor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("method")
    parser.add_argument("--max-iter", type=int, default=GPRegressor().max_iter)
    parser.add_argument("--max-time", type=float, help="seconds of training")
    parser.add_argument("--inducing", type=int, default=GPRegressor().n_inducing)
    parser.add_argument("--noise-guard", type=float)
    arguments = parser.parse_args()
    table = pd.read_parquet(arguments.file).to_numpy(float)
    train, test = np.split(table[np.random.default_rng(0).permutation(len(table))], [int(0.67 * len(table))])

    wall, cpu = time.perf_counter(), time.process_time()
    model = GPRegressor(
        arguments.method,
        max_iter=arguments.max_iter,
        max_time=arguments.max_time,
        n_inducing=arguments.inducing,
        noise_guard=arguments.noise_guard,
        start="unit",
        independent=True,
    )
    model.fit(train[:, :-1], train[:, -1])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    mean, std = model.predict(test[:, :-1], return_std=True)
    errors, std = (test[:, -1] - mean) / train[:, -1].std(), std / train[:, -1].std()
    result = {
        "method": model.method_,
        "rows": len(train),
        "threads": torch.get_num_threads(),
        "fit_wall_seconds": wall,
        "fit_cpu_seconds": cpu,
        "peak_gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "lower_per_row": model.lml_lower_ / len(train),
        "upper_per_row": model.lml_upper_ / len(train),
        "noise": model.noise_,
        "rmse": np.sqrt(np.mean(errors**2)),
        "nlpd": np.mean(np.log(2 * np.pi * std**2) + (errors / std) ** 2) / 2,
        "iterations": model.n_iter_,
        "stop_reason": model.stop_reason_,
        "history": [entry for entry in model.history_ if entry["stage"] != "warm-up"],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
