"""Columns of any type as numbers, for the signs to compare rows by."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.guard.lookalikes import picture_codes
from boundlab.models.tabular.columns import is_free_text, is_identifier, is_row_number
from boundlab.models.tabular.frames import with_columns
from boundlab.models.tabular.pictures import is_pictures

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]

_LEVELS = 20  # of a category, the most common
_HEAD = 40


def is_ordered(column: pd.Series) -> bool:
    """Say whether a column's values have an order, as numbers and dates do."""
    return column.dtype.kind in "biufmM"


def codes_of(column: pd.Series) -> Codes:
    """Number a column's values, in their order if they have one. A gap is a value too."""
    return pd.factorize(column, sort=is_ordered(column), use_na_sentinel=False)[0]


def row_codes(table: pd.DataFrame) -> Codes:
    """Give equal rows equal numbers."""
    if not table.shape[1]:
        return np.zeros(len(table), np.int64)
    texts = [name for name, kind in table.dtypes.items() if isinstance(kind, pd.StringDtype)]
    table = with_columns(table, {name: pd.Series(codes_of(table[name]), table.index) for name in texts})
    objects = table.columns[table.dtypes.to_numpy() == np.dtype(object)]
    images = [name for name in objects if is_pictures(table[name])]
    table = with_columns(table, {name: pd.Series(picture_codes(table[name]), table.index) for name in images})
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def some_columns(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Thin out a wide table. A few of its columns are enough to see a sign."""
    return table.iloc[:, :: 1 + table.shape[1] // most]


def points(column: pd.Series) -> Floats:
    """Return a centred vector for each row: its rank, or which of the common categories it has."""
    if is_ordered(column):
        found = column.rank(pct=True, na_option="bottom").to_numpy(np.float64)[:, None]
    else:
        codes = codes_of(column)
        found = (codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:_LEVELS]).astype(float)
    return found - found.mean(0)


def identifiers(table: pd.DataFrame) -> list[str]:
    """Name the columns that only tell rows apart."""
    found = []
    for name, head in table.iloc[:_HEAD].items():
        values = head.dropna().to_numpy()
        if values.dtype.kind == "f" and (values % 1).any():
            continue
        if 2 * len(set(values.tolist())) >= len(values):
            column = table[name]
            is_text = not is_ordered(column) and is_free_text(column)
            if not is_text and (is_row_number(column) or is_identifier(column)):
                found.append(name)
    return found
