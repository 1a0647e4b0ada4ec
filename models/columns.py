"""What kind of column a table's column is, and how each kind becomes numbers."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MOST_DEVIATIONS = 1e4
"""Keeps a wild value within float32, where it would otherwise become infinite."""

DATE_ORDERS = "date_orders"
"""The key in a table's `attrs` under which its reader says which columns were day-first or month-first."""

_LEAST_ROWS = 10  # with fewer, any column may happen to repeat no value
_DISTINCT_SHARE = 0.9  # leaves room for rows that were entered twice
_THINGS = (
    "account|case|client|customer|employee|invoice|item|loan|member|order|passenger|patient|product|record|"
    "row|sample|serial|student|subject|transaction|user"
)
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uuid|guid)|id .*|({_THINGS}) ?(id|key|no|nr|num|number)|"
    r"index|idx|key|nr|record|row|serial|unnamed 0|#"
)


def is_numeric(column: pd.Series) -> bool:
    """Say whether a column holds numbers. Truth values count as 0 and 1."""
    return pd.api.types.is_numeric_dtype(column) or _holds(column) in (
        "boolean",
        "decimal",
        "floating",
        "integer",
        "mixed-integer-float",
    )


def is_date(column: pd.Series) -> bool:
    """Say whether a column holds dates, with or without a time of day."""
    return column.dtype.kind == "M" or _holds(column) in ("date", "datetime", "datetime64")


def names_an_identifier(name: str) -> bool:
    """Say whether a column's name, such as id, CustomerID or order_no, is that of an identifier."""
    words = re.sub(r"(?<=[a-z])(?=I[dD]$)|[\s_.:-]+", " ", name).strip()
    return bool(_IDENTIFIER.fullmatch(words.casefold()))


def is_identifier(column: pd.Series) -> bool:
    """Say whether a column only tells rows apart.

    No run of numbers proves that: years, doses and counts can be distinct and consecutive too. So numbers
    must also be whole, and have an identifier's name.
    """
    if is_numeric(column):
        if not names_an_identifier(str(column.name)):
            return False
        values = column.dropna().astype("float64")
        if (values % 1 != 0).any():
            return False
    elif is_date(column):
        return False
    else:
        values = texts(column).dropna()
    return len(values) >= _LEAST_ROWS and values.nunique() >= _DISTINCT_SHARE * len(values)


def numbers(table: pd.DataFrame) -> NDArray[np.float64]:
    """Return a copy of the numbers, with NaN where one is missing."""
    if any(kind == np.dtype(object) for kind in table.dtypes):
        table = table.where(table.notna(), np.nan)
    return table.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def texts(column: pd.Series) -> pd.Series:
    """Return each cell as the category that it stands for."""
    # Plain text, since a categorical column would bring along the categories of rows that it does not hold.
    return column.astype("string").str.normalize("NFKC").str.strip().str.casefold()


def instants(column: pd.Series) -> pd.Series:
    """Return dates in one form: to the microsecond, and in UTC where they name a time zone."""
    return pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None).dt.as_unit("us")


def _holds(column: pd.Series) -> str | None:
    return pd.api.types.infer_dtype(column) if column.dtype == object else None
