"""What kind of column a table's column is, and how each kind becomes numbers."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.tabular.pictures import is_pictures

LOST_IN_CSV = frozenset(
    {"na", "n/a", "#n/a", "#n/a n/a", "#na", "<na>", "null", "none", "nan", "-nan"}
    | {sign + text for sign in ("", "-") for text in ("1.#ind", "1.#qnan")}
)
"""The words that pandas, and so MLflow's server, turns into a missing value in a CSV file, in lower case."""

_LEAST_ROWS = 10  # with fewer, any column may happen to repeat no value
_DISTINCT_SHARE = 0.9  # leaves room for rows that were entered twice
_SURE_REPEATS = 9  # where this many are expected, none has a chance of one in 8,000
_ASCII_SPACES = "".join(filter(str.isspace, map(chr, range(128))))
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]{1,3})?")
_THINGS = (
    "account|case|client|customer|employee|invoice|item|loan|member|order|passenger|patient|product|record|"
    "row|sample|serial|student|subject|transaction|user"
)
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uuid|guid)|id .*|({_THINGS}) ?(id|key|no|nr|num|number)|"
    r"index|idx|key|nr|record|row|serial|unnamed 0|#"
)


def is_numeric(column: pd.Series) -> bool:
    """Say whether a column holds numbers. Truth values count as 0 and 1, and durations as seconds."""
    kinds = "boolean", "decimal", "floating", "integer", "mixed-integer-float", "timedelta"
    return column.dtype.kind in "biufm" or _holds(column) in kinds


def is_date(column: pd.Series) -> bool:
    """Say whether a column holds dates, with or without a time of day."""
    return column.dtype.kind == "M" or _holds(column) in ("date", "datetime", "datetime64")


def names_an_identifier(name: str) -> bool:
    """Say whether a column's name, such as id, CustomerID or order_no, is that of an identifier."""
    words = re.sub(r"(?<=[a-z])(?=I[dD]$)|[\s_.:-]+", " ", name).strip()
    return bool(_IDENTIFIER.fullmatch(words.casefold()))


def is_identifier(column: pd.Series) -> bool:
    """Say whether a column only tells rows apart: distinct texts, or whole numbers with an id's name."""
    if is_numeric(column):
        return names_an_identifier(str(column.name)) and len(_distinct_whole_numbers(column)) > 0
    if is_date(column) or is_pictures(column):
        return False
    return _may_be_distinct(column) and _are_distinct(texts(column).dropna())


def is_free_text(column: pd.Series) -> bool:
    """Say whether a column of text holds phrases, too many to be categories."""
    sample = column.dropna().iloc[:2000].astype("str")
    return (sample.nunique() > 100 or _are_distinct(sample)) and sample.str.count(r"\S+").mean() >= 4


def row_numbers(table: pd.DataFrame) -> list[str]:
    """Name the columns that number the rows, and that their names do not already give away."""
    unlike = set[str]()
    first = table.iloc[: len(table) // 8 + _LEAST_ROWS]  # which rule out most at once
    for names, values in numeric_blocks(first):
        whole = ~(values > np.floor(values)).any(0)
        head = np.sort(values[:, whole], axis=0)
        repeats = (head[1:] == head[:-1]).sum(0) > len(table) / 10 + 1
        unlike.update(names[~whole], names[whole][repeats])
    others = table.drop(columns=list(unlike))
    return [name for name, column in others.items() if is_row_number(column) and not is_identifier(column)]


def numeric_blocks(table: pd.DataFrame) -> Iterator[tuple[pd.Index, NDArray[np.float64]]]:
    """Yield the names and values of the numeric columns, a few at a time."""
    places = [place for place, kind in enumerate(table.dtypes) if kind.kind in "biuf"]
    for start in range(0, len(places), step := 2**22 // max(1, len(table)) + 1):
        part = table.iloc[:, places[start : start + step]]
        yield part.columns, part.to_numpy(np.float64, na_value=np.nan)


def is_row_number(column: pd.Series) -> bool:
    """Say whether a column numbers the rows, whose places in their table are its index.

    Its numbers are whole, and they either keep step with the places, or lie so close together that
    independent draws would have repeated far more often. Either way a new row's number will be a new one.
    """
    if column.dtype in (np.int8, np.uint8) and column.size * _DISTINCT_SHARE > 256:  # as pixels are
        return False
    if not is_numeric(column) or (ordered := _distinct_whole_numbers(column).sort_index()).empty:
        return False
    steps = np.diff(ordered.to_numpy()) / np.diff(ordered.index.to_numpy())
    # Of all distributions on a range, the uniform one repeats least: this many pairs on average.
    expected = len(ordered) * (len(ordered) - 1) / 2 / (np.ptp(ordered) + 1)
    return bool(np.ptp(steps) == 0 or 10 * ordered.duplicated().sum() + _SURE_REPEATS < expected)


def numbers(table: pd.DataFrame) -> NDArray[np.float64]:
    """Return a copy of the numbers, with NaN where one is missing."""
    if others := table.columns[[kind.kind not in "biuf" for kind in table.dtypes.tolist()]].tolist():
        table = table.copy(deep=False)
        for name in others:
            table[name] = _as_numbers(table[name])
    return table.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def texts(column: pd.Series) -> pd.Series:
    """Return each cell as the category that it stands for, whatever type holds it: 1.0 is "1"."""
    if not isinstance(column.dtype, pd.StringDtype):
        # Plain text, since a categorical column would bring along the categories of other rows.
        column = column.astype(object).map(_text, na_action="ignore").astype("str")
    if len(column) > 1000 and column.str.isascii().all():  # the same, with no call for each text
        lower = column.str.strip(_ASCII_SPACES).str.lower().astype("string")
        return lower.replace("", pd.NA)
    codes, distinct = pd.factorize(column)
    plain = [_plain(text) or None for text in distinct.tolist()]
    return pd.Series(pd.array(plain, "string").take(codes, allow_fill=True), column.index, name=column.name)


def as_cells(column: pd.Series) -> pd.Series:
    """Return a column as a file of text would hold it."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(_text, na_action="ignore")
    return column.astype("str").fillna("").str.strip()


def category_codes(column: pd.Series, categories: list[str], *, by_value: bool) -> NDArray[np.intp]:
    """Return each cell's place among the categories, or -1.

    A number that is spelt like none of them is the shortest one of its value, as a format may have stored
    01 or TRUE as 1.0. `by_value` extends that from numbers to their text.
    """
    places, cells = {text: place for place, text in enumerate(categories)}, column.tolist()
    if isinstance(column.dtype, pd.StringDtype) and len(cells) > _LEAST_ROWS:
        codes, distinct = pd.factorize(column)
        cells = [*distinct.tolist(), None]
    else:
        codes = np.arange(len(cells))

    @cache
    def values() -> dict[Decimal | None, int]:
        longest_first = sorted(places.items(), key=lambda pair: -len(pair[0]))
        return {_value(text): place for text, place in longest_first} | {None: -1}

    @cache
    def find(text: str, written: bool) -> int:
        if (text := _plain(text)) in places or (written and not by_value):
            return places.get(text, -1)
        return values().get(_value(text), -1)

    found = [-1 if pd.isna(cell) is True else find(_text(cell), isinstance(cell, str)) for cell in cells]
    return np.array(found, np.intp)[codes]


def label_codes(column: pd.Series, labels: Sequence[Any]) -> NDArray[np.intp]:
    """Return each cell's place among the labels, by its exact spelling or else as a category, or -1."""
    spelt = list(map(_text, labels))
    exact = (
        as_cells(column).map({text: place for place, text in enumerate(spelt)}).fillna(-1).to_numpy(np.intp)
    )
    return np.where(exact < 0, category_codes(column, list(map(_plain, spelt)), by_value=True), exact)


def instants(column: pd.Series) -> pd.Series:
    """Return dates in one form: to the microsecond, and in UTC where they name a time zone."""
    return pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None).dt.as_unit("us")


def _holds(column: pd.Series) -> str | None:
    return pd.api.types.infer_dtype(column) if column.dtype == object else None


def _may_be_distinct(column: pd.Series) -> bool:
    """Rule out most columns by a part of them, whose repeats are already too many."""
    part = column.iloc[: len(column) // 8 + _LEAST_ROWS].dropna()
    part = part[part != ""] if isinstance(part.dtype, pd.StringDtype) else part
    return part.dtype == object or len(part) - part.nunique() <= (1 - _DISTINCT_SHARE) * len(column) + 1


def _are_distinct(values: pd.Series) -> bool:
    return len(values) >= _LEAST_ROWS and values.nunique() >= _DISTINCT_SHARE * len(values)


def _distinct_whole_numbers(column: pd.Series) -> pd.Series:
    """Return the column's numbers if they are whole and hardly repeat, and otherwise none."""
    values = _as_numbers(column).dropna()
    whole = (values.to_numpy() == np.floor(values.to_numpy())).all() and not np.isinf(values).any()
    return values if whole and _may_be_distinct(values) and _are_distinct(values) else values.iloc[:0]


def _as_numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column.astype("float64")
    if column.dtype.kind == "m" or _holds(column) == "timedelta":
        return pd.to_timedelta(column).dt.total_seconds()
    cells = column.astype(object)
    try:
        return cells.mask(cells.isna() | (cells.astype("str").str.strip() == ""), np.nan).astype("float64")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"column {column.name!r} held numbers in training, and now does not: {error}"
        ) from None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _text(cell: object) -> str:
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def _value(text: str) -> Decimal | None:
    text = {"true": "1", "false": "0"}.get(text, text).replace("\N{MINUS SIGN}", "-")
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
