"""Deciding what each column of a table is. Every guess that changes the data gets a note."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.errors import InputError, listed, shown
from boundlab.models.tabular.cells import (
    EXPORTED_GAPS,
    ColumnError,
    NumberReader,
    Written,
    as_text,
    is_number,
    plain_numbers,
)
from boundlab.models.tabular.columns import (
    as_cells,
    instants,
    is_date,
    is_identifier,
    is_numeric,
    names_an_identifier,
)
from boundlab.models.tabular.date_text import DateReader, looks_dated
from boundlab.models.tabular.frames import with_columns
from boundlab.models.tabular.pictures import PictureReader, is_pictures, looks_like_pictures
from boundlab.models.tabular.reading import Reading, type_flag

_FEW_VALUES = 10  # such as 0, 1, 2 and 3+, which are categories
_MANY_VALUES = 20
_SAMPLE = 200
_CODE = "[^#]*[a-df-zA-DF-Z].*[0-9]"  # such as A17, which is neither a number nor a gap


@dataclass
class Schema:
    """Types one table.

    Attributes:
        where: What messages call the file and its rows, such as "t.csv, line".
        cells: Whether the file is text, and so has no types of its own.
        types, decimal: What the user stated.
        usual_mark: The decimal mark that files of its kind tend to have.
        labels: The column of class labels, which stay as they were typed.
        needs: The columns that must be readable, beside those in `types`. Any other that is not stays text,
            or is left aside if it holds lists or infinities. By default, all must be.
        pictures: Reads the columns of images. With None they stay as they are.
        once_text: After `apply`, the columns of numbers that the first releases kept as this text.
    """

    where: str
    cells: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    usual_mark: str = "."
    labels: str | None = None
    needs: Collection[str] | None = None
    pictures: PictureReader | None = field(default_factory=PictureReader)
    notes: list[str] = field(default_factory=list, init=False)
    once_text: dict[str, pd.Series] = field(default_factory=dict, init=False)

    def apply(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Reading]:
        """Return the table with numbers, dates and text, and how it was read."""
        reading, table = Reading(dict(self.types)), self._without_lists(self._with_pictures(table))
        done, numeric = dict[str, pd.Series](), dict[str, pd.Series | Written]()
        for name, kind in table.dtypes.items():
            if kind.kind in "biuf" and name not in self.types:
                continue
            column, stated = table[name], self.types.get(name, "")
            if stated == "image" or is_pictures(column):
                continue
            if stated.partition(":")[0] not in ("", "number", "date"):
                done[name] = as_text(as_cells(column))
            elif is_date(column) and stated != "number":
                done[name] = instants(column)
            elif stated.startswith("date"):
                done[name] = self._dates(as_cells(column), stated, reading)
            elif is_numeric(column):
                continue
            elif stated:
                cells = as_cells(column)
                numeric[name] = cells if plain_numbers(cells) is not None else self._nearly(Written.of(cells))
            elif (numbers := self._numbers(column, reading)) is not None:
                numeric[name] = numbers
            else:
                done[name] = self._other(as_text(column) if self.cells else column, reading)
        self.once_text = {name: text for name, text in self.once_text.items() if name in numeric}
        typed = with_columns(table, done | self._read_numbers(numeric, reading))
        if self.needs is not None:
            floats = typed.select_dtypes("floating")
            wild = floats.columns[np.isinf(floats).any()]
            typed = typed.drop(columns=[name for name in wild if not self._is_needed(name)])
        self._hint_at_dates(typed)
        return typed, reading

    def _is_needed(self, name: str) -> bool:
        return self.needs is None or name in self.needs or name in self.types

    def _with_pictures(self, table: pd.DataFrame) -> pd.DataFrame:
        """Open the images that are needed. Names of which none is a file stay text."""
        if (reader := self.pictures) is None:
            return table
        opened = {}
        for name in table.columns[[kind.kind == "O" for kind in table.dtypes]]:
            column, stated = table[name], self.types.get(name)
            may_be = (
                not stated and name != self.labels and self._is_needed(name) and looks_like_pictures(column)
            )
            if stated == "image" or (may_be and reader.finds(column)):
                opened[name] = reader.read(column)
            elif may_be:
                self.notes.append(
                    f"{name!r} names images, such as {shown(str(column.dropna().iloc[0]))}, but they are not "
                    f"in {reader.folders[0].absolute()}. It is read as text."
                )
        if wrong := [name for name, kind in self.types.items() if kind == "image" and name not in opened]:
            raise InputError(f"{wrong[0]!r} holds no paths or images. Drop {type_flag(wrong[0], 'image')}.")
        reader.check_any()
        self.notes += reader.warnings()
        return with_columns(table, opened)

    def _without_lists(self, table: pd.DataFrame) -> pd.DataFrame:
        nested = [
            name
            for name in table.columns[table.dtypes.to_numpy() == np.dtype(object)]
            if not {*map(type, table[name].tolist())}.isdisjoint([list, tuple, set, dict, bytes, np.ndarray])
        ]
        if name := next(filter(self._is_needed, nested), None):
            raise InputError(
                f"{self.where.rpartition(',')[0] or 'the table'}: column {name!r} holds lists or bytes. Give "
                "each number its own column, or leave it out with --drop."
            )
        return table.drop(columns=nested) if nested else table

    def _read_numbers(
        self, columns: dict[str, pd.Series | Written], reading: Reading
    ) -> dict[str, pd.Series]:
        unread = {}
        while True:
            reader = NumberReader(self.where, self.decimal, self.usual_mark)
            reader.assume({".": "decimal"} if self.usual_mark == "," else {".": "decimal", ",": "thousands"})
            try:
                numbers = reader.read(columns)
                if not reader.doubt:
                    break
                raise reader.doubt
            except ColumnError as error:
                if self._is_needed(error.column):
                    raise
                cells = columns.pop(error.column)
                unread[error.column] = as_text(cells.column if isinstance(cells, Written) else cells)
        reading.units.update(reader.units)
        reading.marks.update(reader.marks)
        self.notes += reader.notes.values()
        if reader.units:
            units = ", ".join(f"{name!r} in {unit}" for name, unit in list(reader.units.items())[:8])
            percent = " 50% is 0.5." if "%" in reader.units.values() else ""
            flag = type_flag(next(iter(reader.units)), "category")
            self.notes.append(f"Read as numbers: {units}.{percent} Keep one as typed with {flag}.")
        return numbers | unread

    def _numbers(self, column: pd.Series, reading: Reading) -> pd.Series | Written | None:
        """Return the column if it holds numbers. One that nearly does gets a note."""
        name = str(column.name)
        if not self.cells and (column.dtype == "category" or names_an_identifier(name)):
            return None
        cells = column if self.cells else as_cells(column)
        if self.cells and plain_numbers(cells) is not None:
            return cells
        sample = [text for text in cells.iloc[:_SAMPLE].tolist() if not is_number(text, or_missing=True)]
        if sum(not any(map(str.isdigit, text[:4])) for text in sample) > _SAMPLE / 2:
            return None
        if sample and 2 * cells.str.match(_CODE).sum() >= len(cells):  # saves taking each one apart
            return None
        written = Written.of(cells)
        texts, odd = written.texts[written.present], written.strays | written.worded
        if not self.cells or odd.any() or written.texts.str.lower().isin(EXPORTED_GAPS).any():
            self.once_text[name] = as_text(column) if self.cells else column
        if name == self.labels or names_an_identifier(name):
            return written if self.cells and all(map(is_number, texts.tolist())) else None
        if not odd.any() and self.cells:
            return written
        if not written.strays.any() and (len(set(written.units[written.present])) == 1 or not odd.any()):
            if not _are_measured(written):
                return None
            if not odd.any():
                self.notes.append(
                    f"Read the text in {name!r} as numbers. Keep it with {type_flag(name, 'category')}."
                )
            return written
        rows, unit = written.present[written.codes].sum(), _main_unit(written)
        rest, strays = written.without_strays(unit)
        if 2 * strays.sum() < rows and (not rest.worded.any() or _are_measured(rest)):
            reading.mixed[name] = "number"
            reading.units.update({name: unit} if unit else {})
        few = len(texts) <= _FEW_VALUES
        has_fractions = few and texts.str.fullmatch(r"[0-9]+\.[0-9]+").any()
        if (few and not has_fractions) or odd[written.codes].sum() >= 0.2 * rows:
            return None
        codes = written.texts[written.present & ~odd].str.fullmatch("[0-9]+").all()
        if self.cells and not few and (not codes or written.texts[odd].str.contains("[^0-9 ./-]{4}").any()):
            reading.mixed.pop(name, None)
            return self._nearly(written)
        self.notes.append(
            f"{name!r} holds {listed(written.texts[odd].tolist())} among its numbers. A model that learns "
            "from such a cell takes the column as categories. To read those cells as missing, give "
            f"{type_flag(name, 'number')}."
        )
        return None

    def _nearly(self, written: Written) -> Written:
        """Read cells such as 3+ and <1 as missing. A word is left to be refused: its row may be no data."""
        rest, strays = written.without_strays(_main_unit(written))
        odd = written.present & ~rest.present
        if not odd.any() or not written.texts[odd].str.contains("[0-9]").all():
            return written
        self.notes.append(
            f"{self.where} {written.first(odd)} is not a number like the others. Read as missing: "
            f"{strays.sum():,} such cells. To keep them, give {type_flag(written.column.name, 'category')}."
        )
        return rest

    def _other(self, column: pd.Series, reading: Reading) -> pd.Series:
        if looks_dated(column):
            try:
                return self._dates(column, None, reading)
            except InputError as error:  # the table is still of use without them
                reading.mixed[str(column.name)] = "date"
                self.notes.append(
                    f"Column {column.name!r} is text to a model that learns from this cell: {error}"
                )
        return column

    def _dates(self, column: pd.Series, stated: str | None, reading: Reading) -> pd.Series:
        reader = DateReader(self.where, stated)
        try:
            dates = reader.read(column)
        finally:
            if reader.order and not reader.doubt:
                reading.orders[str(column.name)] = reader.order
        self.notes += filter(None, [reader.note])
        return dates

    def _hint_at_dates(self, table: pd.DataFrame) -> None:
        head = table.iloc[:_SAMPLE].select_dtypes(["integer", "floating"], exclude="timedelta")
        values = head.to_numpy(np.float64, na_value=np.nan)
        values = np.where(np.isinf(values), 0, values)
        year, month, day = values // 10_000, values // 100 % 100, values % 100
        dated = (abs(year - 2000) <= 100) & (abs(month - 6.5) < 6) & (abs(day - 16) <= 15) & (day % 1 == 0)
        for name in head.columns[(dated | np.isnan(values)).all(0) & dated.any(0)].difference([*self.types]):
            self.notes.append(
                f"{name!r} is read as numbers, though {shown(int(head[name].dropna().iloc[0]))} looks like a "
                f"date. If it is one, give {type_flag(name, 'date')}."
            )


def read_mixed(column: pd.Series, reading: Reading) -> tuple[pd.Series, NDArray[np.bool_]]:
    """Read each cell of one of `reading.mixed` by itself. Return the values, and which rows are strays."""
    name = str(column.name)
    if reading.mixed[name] == "date":
        order = reading.orders.get(name)
        return DateReader("", order and f"date:{order}").read_some(as_cells(column))
    written, strays = Written.of(as_cells(column)).without_strays(reading.units.get(name))
    commas = reading.marks.get(",") == "decimal" or reading.marks.get(".") == "thousands"
    usual, other = (written.values[mark] for mark in (",." if commas else ".,"))
    return pd.Series(np.where(np.isnan(usual), other, usual)[written.codes], column.index, name=name), strays


def _are_measured(written: Written) -> bool:
    """Say whether numbers that came as text or with a unit are too varied for categories, and no codes."""
    texts = written.texts[written.present]
    varied = len(texts) > _MANY_VALUES or is_identifier(as_text(written.column))
    return varied and not texts.str.match("0[0-9]").any()


def _main_unit(written: Written) -> str | None:
    """Return the unit that most of a column's numbers have, if they have one."""
    units = pd.Series(written.units[written.codes][(written.present & ~written.strays)[written.codes]])
    return next(iter(units.mode()), None) or None
