"""Deciding what each column of a table is. Every guess that changes the data gets a note."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError, listed, shown
from boundlab.models.tabular.cells import (
    EXPORTED_GAPS,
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
    is_free_text,
    is_identifier,
    is_numeric,
    names_an_identifier,
)
from boundlab.models.tabular.date_text import DateReader, looks_dated
from boundlab.models.tabular.reading import Reading, type_flag

_FEW_VALUES = 10  # such as 0, 1, 2 and 3+, which are categories
_MANY_VALUES = 20
_SAMPLE = 200


@dataclass
class Schema:
    """Types one table.

    Attributes:
        where: What messages call the file and its rows, such as "t.csv, line".
        cells: Whether the file is text, and so has no types of its own.
        types, decimal: What the user stated.
        wary: Whether the file is of a kind that often has decimal commas.
        labels: The column of class labels, which stay as they were typed.
        literal: Leave as text what earlier releases did, to find the table behind one of their results.
        words: Whether free text is of use to the model.
    """

    where: str
    cells: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    wary: bool = False
    labels: str | None = None
    literal: bool = False
    words: bool = False
    notes: list[str] = field(default_factory=list, init=False)

    def apply(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Reading]:
        """Return the table with numbers, dates and text, and how it was read."""
        reading = Reading(dict(self.types))
        done, numeric = dict[str, pd.Series](), dict[str, pd.Series | Written]()
        for name, kind in table.dtypes.items():
            if kind.kind in "biuf" and name not in self.types:
                continue
            column, stated = table[name], self.types.get(name, "")
            if stated in ("category", "text"):
                done[name] = as_text(as_cells(column))
            elif is_date(column) and stated != "number":
                done[name] = instants(column)
            elif stated.startswith("date"):
                done[name] = self._dates(as_cells(column), stated, reading)
            elif is_numeric(column):
                continue
            elif stated:
                numeric[name] = as_cells(column)
            elif (numbers := self._numbers(column)) is not None:
                numeric[name] = numbers
            else:
                done[name] = self._other(as_text(column) if self.cells else column, reading)
        reader = NumberReader(self.where, self.decimal, wary=self.wary)
        reader.assume({".": "decimal"} if self.wary else {".": "decimal", ",": "thousands"})
        done |= reader.read(numeric)
        if reader.doubt:
            raise reader.doubt
        reading.units.update(reader.units)
        reading.marks.update(reader.marks)
        self.notes += reader.notes.values()
        if reader.units:
            units = ", ".join(f"{name!r} in {unit}" for name, unit in list(reader.units.items())[:8])
            percent = " 50% is 0.5." * ("%" in reader.units.values())
            flag = type_flag(next(iter(reader.units)), "category")
            self.notes.append(f"Read as numbers: {units}.{percent} Keep one as typed with {flag}.")
        typed = pd.concat([table.drop(columns=list(done)), pd.DataFrame(done)], axis=1) if done else table
        typed = typed[table.columns]
        self._hint_at_dates(typed)
        return typed, reading

    def _numbers(self, column: pd.Series) -> pd.Series | Written | None:
        """Return the column if it holds numbers. One that nearly does is refused, or gets a note."""
        name = str(column.name)
        if not self.cells and (self.literal or column.dtype == "category" or names_an_identifier(name)):
            return None
        cells = column if self.cells else as_cells(column)
        if self.cells and plain_numbers(cells) is not None:
            return cells
        sample = [text for text in cells.iloc[:_SAMPLE].tolist() if not is_number(text, or_missing=True)]
        if sum(not any(map(str.isdigit, text[:4])) for text in sample) > _SAMPLE / 2:
            return None
        written = Written.of(cells)
        texts, odd = written.texts[written.present], written.strays | written.worded
        if self.literal and written.texts.str.lower().isin(EXPORTED_GAPS).any():
            return None
        if name == self.labels or names_an_identifier(name):
            return written if self.cells and all(map(is_number, texts.tolist())) else None
        varied = len(texts) > _MANY_VALUES or is_identifier(as_text(cells))
        one_unit = len(set(written.units[written.present])) == 1
        if not odd.any() and self.cells:
            return written
        if not written.strays.any() and (one_unit or not odd.any()):
            if self.literal or not varied or texts.str.match("0[0-9]").any():
                return None
            if not odd.any():
                self.notes.append(
                    f"Read the text in {name!r} as numbers. Keep it with {type_flag(name, 'category')}."
                )
            return written
        if len(texts) <= _FEW_VALUES and not texts.str.fullmatch(r"[0-9]+\.[0-9]+").any():
            return None
        if odd[written.codes].sum() >= 0.2 * written.present[written.codes].sum():
            return None
        codes = written.texts[written.present & ~odd].str.fullmatch("[0-9]+").all()
        words = written.texts[odd].str.contains("[^0-9 ./-]{4}").any()
        if self.cells and len(texts) > _FEW_VALUES and (words or not codes):
            raise InputError(
                f"{self.where} {written.first(odd)} is not a number, as most of the column is. Correct it or "
                f"leave it empty, or give {type_flag(name, 'category')}."
            )
        self.notes.append(
            f"{name!r} is taken as categories, since it holds {listed(written.texts[odd].tolist())} among "
            f"its numbers. For {type_flag(name, 'number')}, leave those cells empty."
        )
        return None

    def _other(self, column: pd.Series, reading: Reading) -> pd.Series:
        name = str(column.name)
        if looks_dated(column):
            try:
                return self._dates(column, None, reading)
            except InputError as error:  # the table is still of use without them
                self.notes.append(f"Column {name!r} is taken as text, not as dates: {error}")
        elif self.words and name != self.labels and is_free_text(column):
            reading.types[name] = "text"
        return column

    def _dates(self, column: pd.Series, stated: str | None, reading: Reading) -> pd.Series:
        reader = DateReader(self.where, stated)
        dates = reader.read(column)
        if reader.doubt:
            raise reader.doubt
        if reader.order:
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
