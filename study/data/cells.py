"""From the text of a file's cells to numbers and categories, without guessing where it is ambiguous."""

import re

import pandas as pd

from study.errors import InputError

_MISSING = ["", "?", "-", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "#n/a", "nan", "null", "none"]
_MINUS = "\N{MINUS SIGN}"


def _number(mark: str) -> str:
    return rf"[+-]?(?:(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"


_EITHER = re.compile(_number(".,"))
_MAYBE_THOUSANDS = r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})"
_DRESSED = r"[(+\-$€£¥ ]*[0-9][0-9.,' " + "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}" + r"]*[%$€£¥)\- ]*"


def is_number(text: str, *, or_missing: bool = False) -> bool:
    """Say whether a cell is a number, with a decimal point or a decimal comma."""
    return bool(_EITHER.fullmatch(text.replace(_MINUS, "-"))) or (or_missing and text.lower() in _MISSING)


def type_columns(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return each column as numbers if it holds those, or else as text. The index holds line numbers."""
    columns = [column for _, column in cells.items()]
    numbers = {place: found for place, c in enumerate(columns) if (found := _numbers(c, source)) is not None}
    mark = _decimal_mark(list(numbers.values()), source)
    typed = [
        numbers[place].str.replace(mark, ".").astype("float64").reindex(cells.index)
        if place in numbers
        else column.mask(column.isin(["", "?"]))
        for place, column in enumerate(columns)
    ]
    return pd.concat(typed, axis=1).reset_index(drop=True)


def _numbers(column: pd.Series, source: str) -> pd.Series | None:
    """Return a numeric column's filled cells. Refuse a column that is only nearly numeric."""
    present = column[~column.str.lower().isin(_MISSING)].str.replace(_MINUS, "-")
    plain = present.str.fullmatch(_EITHER.pattern)
    if plain.all():
        return present
    dressed = present.str.fullmatch(_DRESSED) & ~present.str.fullmatch(
        r"[0-9]+\.[0-9]{1,2}\.[0-9]{1,2}(?:[0-9]{2})?"
    )
    few_values = present.nunique() <= 10  # such as 0, 1, 2 and 3+, which are categories
    if dressed.all() or ((plain | dressed).mean() > 0.8 and not few_values):
        line = (~plain).idxmax()
        raise InputError(
            f"{source}, line {line}: {column[line]!r} in column {column.name!r} is not a plain number. "
            "Remove units and thousands separators, and leave a missing value empty."
        )
    return None


def _decimal_mark(columns: list[pd.Series], source: str) -> str:
    """Return the one decimal mark that the whole file uses."""
    marked = {
        mark: [hit for c in columns if len(hit := c[c.str.contains(mark, regex=False)])] for mark in ".,"
    }
    if not marked[","]:
        return "."
    example = marked[","][0]
    if marked["."] or all(hit.str.fullmatch(_MAYBE_THOUSANDS).all() for hit in marked[","]):
        raise InputError(
            f"{source}, line {example.index[0]}: the comma in {example.iloc[0]!r} (column {example.name!r}) "
            "may mark decimals or thousands. Save numbers with decimal points and no thousands separators."
        )
    return ","
