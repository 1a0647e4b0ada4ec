"""From the text of a file's cells to numbers and categories, without guessing where it is ambiguous."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from models.tabular.columns import names_an_identifier
from study.errors import InputError

MISSING = ["", "?", "-", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "#n/a", "nan", "null", "none"]
"""In a column of numbers or dates. Among text, most of these could be a category."""

_MINUS = "\N{MINUS SIGN}"
_NUMBER = r"[+-]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
_EITHER = re.compile(_NUMBER)
_MAYBE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2},[0-9]{3}"
_DRESSED = r"[(+\-$€£¥ ]*[0-9][0-9.,' " + "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}" + r"]*[%$€£¥)\- ]*"
_DOTTED = r"[0-9]+\.[0-9]{1,2}(?:\.[0-9]+)+|[0-9]+(?:\.[0-9]+)+\.[0-9]{1,2}"  # a date, version or address


def is_number(text: str, *, or_missing: bool = False) -> bool:
    """Say whether a cell is a number, with a decimal point or a decimal comma."""
    return bool(_EITHER.fullmatch(text.replace(_MINUS, "-"))) or (or_missing and text.lower() in MISSING)


def as_text(column: pd.Series) -> pd.Series:
    """Return a column of categories, with its missing cells marked."""
    return column.mask(column.isin(["", "?"]))


def type_columns(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return each column as numbers if it holds those, or else as text. The index holds line numbers."""
    reader = NumberReader(source)
    typed = [
        reader.read(column) if _holds_numbers(column) else as_text(column) for _, column in cells.items()
    ]
    if reader.doubt:
        raise reader.doubt
    return pd.concat(typed, axis=1)


class NumberReader:
    """Reads a file's numbers, and watches that they all have one decimal mark."""

    def __init__(self, source: str, row: str = "line") -> None:
        self._where = f"{source}, {row}"
        self._point = self._decimal_comma = False
        self._comma: pd.Series | None = None

    def read(self, column: pd.Series) -> pd.Series:
        """Return the column's numbers, taking any comma for a decimal one. Check `doubt` before use."""
        values, present = _plain(column), column
        if values is None:
            present = _present(column)
            if not (plain := present.str.fullmatch(_NUMBER)).all():
                line = (~plain).idxmax()
                raise InputError(
                    f"{self._where} {line}: {column[line]!r} in column {column.name!r} is not a plain "
                    "number. Remove units and thousands separators, and leave a missing value empty."
                )
            if len(commas := present[present.str.contains(",", regex=False)]):
                self._comma = commas.iloc[:1] if self._comma is None else self._comma
                self._decimal_comma |= not commas.str.fullmatch(_MAYBE_THOUSANDS).all()
            values = present.str.replace(",", ".").astype("float64").reindex(column.index).to_numpy()
        self._point = self._point or bool(present.str.contains(".", regex=False).any())
        return pd.Series(values, column.index, name=column.name)

    @property
    def doubt(self) -> InputError | None:
        """The complaint to raise, if the numbers so far leave open what a comma means."""
        if self._comma is None or (self._decimal_comma and not self._point):
            return None
        return InputError(
            f"{self._where} {self._comma.index[0]}: the comma in {self._comma.iloc[0]!r} (column "
            f"{self._comma.name!r}) may mark decimals or thousands. Save numbers with decimal points and no "
            "thousands separators."
        )


def _plain(column: pd.Series) -> np.ndarray | None:
    """Read a column quickly, if it has only empty cells and numbers as programs write them."""
    cells = pa.array(column)
    try:
        filled = pc.if_else(pc.equal(cells, ""), None, cells)
        return pc.cast(filled, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _present(column: pd.Series) -> pd.Series:
    return column[~column.str.lower().isin(MISSING)].str.replace(_MINUS, "-")


def _holds_numbers(column: pd.Series) -> bool:
    """Say whether a column is meant to. One that is only nearly numeric counts, so that it is refused."""
    if _plain(column) is not None:
        return True
    present = _present(column)
    plain = present.str.fullmatch(_NUMBER)
    if plain.all() or names_an_identifier(str(column.name)):
        return bool(plain.all())
    dressed = present.str.fullmatch(_DRESSED) & ~present.str.fullmatch(_DOTTED)
    few_values = present.nunique() <= 10  # such as 0, 1, 2 and 3+, which are categories
    return bool(dressed.all() or ((plain | dressed).mean() > 0.8 and not few_values))
