"""The suite that reads clean CSV files."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.figures import DisagreementError, Figure
from benchmarks.setup import Setup
from study.data.sources import Sources


def reading(setup: Setup) -> Iterator[Figure]:
    """Go from a file to a typed data set, with its notes and fingerprint. pandas only parses it."""
    random, path = np.random.default_rng(0), setup.work / "table.csv"
    setup.work.mkdir(parents=True, exist_ok=True)
    for rows, columns in (
        ((1000, 10), (20, 200)) if setup.quick else ((250_000, 10), (1_000_000, 10), (2000, 2000))
    ):
        table = pd.DataFrame(random.normal(size=(rows, columns - 3)).round(4)).add_prefix("x")
        table["count"] = random.integers(0, 100, rows)
        table["colour"] = random.choice(["red", "green", "blue"], rows)
        table["label"] = random.choice(["yes", "no"], rows)
        table.to_csv(path, index=False)
        ours, theirs = [], []
        for _ in range(1 if setup.quick else 3):
            started = time.process_time()
            read = Sources().load(str(path))
            ours.append(time.process_time() - started)
            parsed = pd.read_csv(path)
            theirs.append(time.process_time() - started - ours[-1])
        if not np.allclose(read.inputs["x0"], parsed["x0"]):
            raise DisagreementError("the two readers found different numbers")
        yield Figure(f"a CSV file of {rows:,} x {columns:,}", "pandas.read_csv", ours, theirs, most=3)
