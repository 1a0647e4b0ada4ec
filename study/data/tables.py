"""Reading a table from a file."""

from pathlib import Path

import pandas as pd

from study.errors import InputError

SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".arff", ".json", ".npz")


def read_table(path: Path) -> pd.DataFrame:
    """Read a Parquet file."""
    try:
        return pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
