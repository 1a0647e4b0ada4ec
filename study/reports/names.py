"""Plain names for settings and results, and one spelling for each of their values."""

import json
from typing import Any

import pandas as pd

from study.results import metric

MOST_LEVELS = 12
"""A setting with more values than this is shown as a range."""

_RANGES = 6


def plain(name: str) -> str:
    """Return a column's name as a reader would say it."""
    return name if "." in name else metric(name).label


def value_text(value: Any) -> str:
    """Spell a setting's value as a study file would, with every digit."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    if pd.isna(value):
        return "null"
    if pd.api.types.is_bool(value):
        return str(value).lower()
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def brief(value: Any) -> str:
    """Spell a value with four digits at most."""
    return value_text(float(f"{value:.4g}") if isinstance(value, float) else value)


def assignments(run: pd.Series, settings: list[str]) -> str:
    """Spell those of some settings that a run has, as --set takes them."""
    return " ".join(f"{name}={run[name]}" for name in settings if pd.notna(run[name]))


def respelt(text: str) -> str:
    """Return a value that someone typed, such as 1e-3, in that spelling."""
    try:
        return text if text.isdigit() else value_text(float(text))
    except ValueError:
        return text


def is_numeric(column: pd.Series) -> bool:
    """Say whether a column holds numbers."""
    return column.dtype.kind in "iuf"


def is_continuous(column: pd.Series) -> bool:
    """Say whether a column holds too many different numbers to list."""
    return is_numeric(column) and column.nunique() > MOST_LEVELS


def levels(column: pd.Series) -> pd.Series:
    """Return a column's values as ordered categories of text."""
    codes, values = pd.factorize(column, sort=is_numeric(column), use_na_sentinel=False)
    texts = [value_text(value) for value in values]
    order = list(dict.fromkeys(texts if is_numeric(column) else sorted(texts)))
    return pd.Series(pd.Categorical(texts, order).take(codes), column.index)


def groups(column: pd.Series) -> pd.Series:
    """The same, but too many numbers fall into a few ranges, with about as many runs in each."""
    if not is_continuous(column):
        return levels(column)
    tops = column.groupby(pd.qcut(column, _RANGES, duplicates="drop")).transform("max")
    brief_tops = tops.map({top: float(f"{top:.3g}") for top in tops.unique()})
    tops = brief_tops if brief_tops.nunique() == tops.nunique() else tops
    return levels(tops).cat.rename_categories(lambda top: top if top == "null" else f"≤ {top}")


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


def lines(runs: pd.DataFrame, measures: list[str], settings: list[str]) -> pd.Series:
    """Describe each run, with a line for each of these results and settings."""
    texts = {name: [measure_text(name, value) for value in runs[name].tolist()] for name in measures}
    texts |= {name: levels(runs[name]).tolist() for name in settings}
    named = [[f"{plain(name)} {text}" for text in column] for name, column in texts.items()]
    return pd.Series(map("\n".join, zip(*named, strict=True)), runs.index)
