"""Plain names for settings and results, and one spelling for each of their values."""

import json
from typing import Any

import pandas as pd

from study.results import metric

MOST_LEVELS = 12
"""A setting with more values than this is shown as a range."""


def plain(name: str) -> str:
    """Return a column's name as a reader would say it."""
    return metric(name).label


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
