"""Results as pages print them. Each family's metrics say how."""

import pandas as pd

from study.results import metric


def measure_text(name: str, value: float | None) -> str:
    """Print a result."""
    return metric(name).shown(value)


def as_shown(column: pd.Series) -> pd.Series:
    """Round a column of bounds or rates as `measure_text` would. Leave any other column as it is."""
    kind = metric(str(column.name))
    if kind.bound:
        return -_rounded_up(-column) if kind.bound == "lower" else _rounded_up(column)
    return pd.Series([round(rate, 4) for rate in column.tolist()], column.index) if kind.rate else column


def _rounded_up(bounds: pd.Series) -> pd.Series:
    nearest = (bounds * 10_000).round()
    return (nearest + (nearest / 10_000 < bounds)) / 10_000
