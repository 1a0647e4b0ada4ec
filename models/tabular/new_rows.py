"""Giving new rows the types that a model knows their columns by, whatever they alone would suggest.

No cell is refused: a certificate counts every row, so the model must answer every row. A cell that cannot be
read is missing, and that is said.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError, find_column, shown, unknown
from boundlab.models.tabular.cells import NumberReader, Written, plain_numbers
from boundlab.models.tabular.columns import as_cells, instants, is_date
from boundlab.models.tabular.date_text import DateReader
from boundlab.models.tabular.frames import as_frame, is_frame, is_records, with_columns
from boundlab.models.tabular.pictures import PictureReader, as_column
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.reading import type_flag
from boundlab.models.tabular.schema import read_mixed

_TRUTHS = {
    spell(word): digit
    for word, digit in (("true", "1"), ("false", "0"))
    for spell in (str, str.title, str.upper)
}
_WRONG_COLUMN = 20  # so many strays, and nothing else, are no longer chance


class Typist:
    """Types one file's rows, block after block. The arguments after the first are as for `Schema`."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        where: str,
        types: Mapping[str, str] | None = None,
        decimal: str | None = None,
        usual_mark: str = ".",
        pictures: PictureReader | None = None,
    ) -> None:
        self.pictures = pictures or PictureReader()
        self._where, self._model, self._reading = where, preprocessing, preprocessing.reading
        for name, stated in (types or {}).items():
            if name not in (known := self._reading.layout or preprocessing.layout or preprocessing.columns):
                raise InputError(f"--type: {unknown('column', name, known)}")
            if preprocessing.kind(name) not in (stated.partition(":")[0], "left out"):
                raise InputError(f"the model knows {name!r} as {preprocessing.kind(name)}. Drop its --type.")
        stated_types = self._reading.types | dict(types or {})
        self._usual_mark = "," if self._reading.marks.get(".") == "thousands" else usual_mark
        self._numbers = NumberReader(where, decimal, self._usual_mark)
        self._dates = {
            name: DateReader(where, stated_types.get(name)) for name in preprocessing.of_kind("date")
        }
        self._with_units = self._reading.units.keys() & {*preprocessing.of_kind("number")} - {
            *self._reading.mixed
        }
        self._measured = set[str]()
        self._rows, self._counts, self._said = 0, Counter[str](), dict[str, str]()

    def type(self, block: pd.DataFrame, others: Iterable[pd.DataFrame] = ()) -> pd.DataFrame:
        """Return the block, which has the model's columns.

        Where it can be read in two ways, the file's `others` blocks decide, or else the training file.
        """
        typed, strays = self._read(block)
        if self._in_doubt:
            for other in others:
                self._read(other)
                if not self._in_doubt:
                    break
            else:
                comma: Any = "decimal" if self._usual_mark == "," else "thousands"
                self._numbers.assume({".": "decimal", ",": comma, **self._reading.marks})
                for name, reader in self._dates.items():
                    reader.assume(self._reading.orders.get(name))
            typed, strays = self._read(block)
        typed = with_columns(typed, {n: self.pictures.read(block[n]) for n in self._model.of_kind("image")})
        self._rows += len(block)
        self._measured.update(name for name in self._with_units if typed[name].notna().any())
        for name, cells in strays.items():
            fault, advice = self._fault(name)
            if len(cells) >= _WRONG_COLUMN and typed[name].isna().all() and name not in self._reading.mixed:
                raise InputError(
                    f"{self._where} {cells.index[0]}: {shown(cells.iloc[0])} in column {name!r} is {fault}, "
                    f"nor is any cell near it. {advice}"
                )
            self._count(cells, f"a value that is {fault}", advice)
        for encoder in [] if self._model.transformer else self._model.encoders:
            if found := encoder.unseen(typed):
                self._count(found[0], "a value that the model never saw", found[1])
        return typed

    def notes(self) -> list[str]:
        """Say what was assumed, and which cells were read as missing."""
        found, known = self._numbers.units, self._reading.units
        return [
            *self.pictures.warnings(),
            *self._numbers.notes.values(),
            *(
                f"{n!r} is in {u} here, and had no unit in training."
                for n, u in found.items()
                if n not in known
            ),
            *(
                f"{name!r} has no unit here, and was in {known[name]} in training."
                + (" 0.5 is read as 50%." if known[name] == "%" else "")
                for name in sorted(self._measured - found.keys())
            ),
            *(f"In {n:,} of {self._rows:,} rows, {self._said[name]}" for name, n in self._counts.items()),
        ]

    @property
    def _in_doubt(self) -> bool:
        return bool(self._numbers.doubt) or any(reader.doubt for reader in self._dates.values())

    def _read(self, block: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
        """Return the typed block, and each column's cells that could not be read."""
        dtypes = dict(zip(block.columns.tolist(), block.dtypes.tolist(), strict=True))
        typed, odd, cells = dict[str, pd.Series](), dict[str, Any](), dict[str, pd.Series | Written]()
        for name, kind in self._model.kinds.items():
            if self._reading.mixed.get(name) == kind:
                typed[name], odd[name] = read_mixed(block[name], self._reading)
            elif kind == "date" and is_date(block[name]):
                typed[name] = instants(block[name])
            elif kind == "date":
                typed[name], odd[name] = self._dates[name].read_some(as_cells(block[name]))
            elif kind == "number" and dtypes[name].kind not in "biufm":
                typed[name] = block[name].infer_objects()
                if typed[name].dtype.kind not in "biufm":
                    cells[name] = column = as_cells(block[name]).replace(_TRUTHS)
                    if plain_numbers(column) is None:
                        unit = self._reading.units.get(name)
                        cells[name], odd[name] = Written.of(column).without_strays(unit)
        found = with_columns(block, typed | self._numbers.read(cells))
        floats = found.select_dtypes("floating")
        for name in floats.columns[np.isinf(floats.to_numpy(np.float64, na_value=np.nan)).any(0)]:
            wild = found[name].isin([np.inf, -np.inf]).to_numpy()
            found = with_columns(found, {name: found[name].mask(wild)})
            odd[name] = odd.get(name, False) | wild
        return found, {name: block[name][rows] for name, rows in odd.items() if rows.any()}

    def _fault(self, name: str) -> tuple[str, str]:
        if name in self._dates:
            return "no date, or may have the day or the month first", (
                f"Write dates as YYYY-MM-DD, or state their form as in {type_flag(name, 'date:%d/%m/%Y')}."
            )
        unit = self._reading.units.get(name)
        return (f"no number in {unit}" if unit else "no plain, finite number"), "Convert or correct it."

    def _count(self, cells: pd.Series, what: str, advice: str) -> None:
        if len(cells):
            name = str(cells.name)
            self._counts[name] += len(cells)
            self._said.setdefault(
                name,
                f"{name!r} holds {what}, such as {shown(str(cells.iloc[0]))} ({self._where} "
                f"{cells.index[0]}). It is read as missing. {advice}",
            )


def typed_rows(X: Any, preprocessing: Preprocessing, pictures: PictureReader | None = None) -> pd.DataFrame:
    """Find a model's columns by name, or in an array by place, and type them. Whatever is assumed is said."""
    needed = preprocessing.columns
    if len(needed) == 1 and preprocessing.of_kind("image") and (images := as_column(X)) is not None:
        X = images.to_frame(needed[0])
    if (is_frame(X) or is_records(X)) and not isinstance((table := as_frame(X)).columns, pd.RangeIndex):
        names = [*map(str, table.columns.tolist())]
        places = {name: place for place, name in enumerate(names)}
        found = [name if name in places else find_column("X", names, name, "input") for name in needed]
        if twice := {name for name, count in Counter(names).items() if count > 1}.intersection(found):
            raise InputError(f"X has two columns called {min(twice)!r}. Rename one of them.")
    else:
        table, found = pd.DataFrame(X), needed
        places = {name: place for place, name in enumerate(preprocessing.layout or needed)}
        if table.shape[1] != len(places):
            raise InputError(f"X has {table.shape[1]} columns, and the model learnt from {len(places)}.")
    if table.empty:
        raise InputError("X has no rows.")
    # The copy joins the columns of each type, or every step below would walk them one by one.
    table = table.iloc[:, [places[name] for name in found]].copy()
    typist = Typist(preprocessing, "X, row", pictures=pictures)
    table = typist.type(table.set_axis(needed, axis=1).reset_index(drop=True))
    typist.pictures.check_any()
    for warning in typist.notes():
        warnings.warn(warning, stacklevel=3)
    return table
