"""Giving new rows the types that a model knows their columns by, whatever they alone would suggest."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError, find_column, unknown
from boundlab.models.tabular.cells import SIGNS, NumberReader
from boundlab.models.tabular.columns import as_cells, instants, is_date, is_numeric
from boundlab.models.tabular.date_text import DateReader
from boundlab.models.tabular.diagnostics import UnseenValues
from boundlab.models.tabular.frames import as_frame, is_frame
from boundlab.models.tabular.preprocessing import Preprocessing

_TRUTHS = {
    spell(word): digit
    for word, digit in (("true", "1"), ("false", "0"))
    for spell in (str, str.title, str.upper)
}


class Typist:
    """Types one file's rows, block after block. The arguments after the first are as for `Schema`."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        where: str,
        types: Mapping[str, str] | None = None,
        decimal: str | None = None,
        *,
        wary: bool = False,
    ) -> None:
        self._where, self._model, self._reading = where, preprocessing, preprocessing.reading
        for name, stated in (types or {}).items():
            if name not in (known := self._reading.layout or preprocessing.layout or preprocessing.columns):
                raise InputError(f"--type: {unknown('column', name, known)}")
            if preprocessing.kind(name) not in (stated.partition(":")[0], "left out"):
                raise InputError(f"the model knows {name!r} as {preprocessing.kind(name)}. Drop its --type.")
        stated_types = self._reading.types | dict(types or {})
        self._numbers = NumberReader(where, decimal, wary=wary or self._reading.marks.get(".") == "thousands")
        self._dates = {name: DateReader(where, stated_types.get(name)) for name in preprocessing.dates}
        self._bare: set[str] = set()

    @property
    def doubt(self) -> InputError | None:
        """The complaint to raise, if the rows so far leave open how to read the last block."""
        return self._numbers.doubt or next(filter(None, (date.doubt for date in self._dates.values())), None)

    def assume_as_in_training(self) -> None:
        """Settle what the file itself does not."""
        self._numbers.assume({".": "decimal", **self._reading.marks})
        for name, reader in self._dates.items():
            reader.assume(self._model.dates[name].order)

    def notes(self) -> list[str]:
        """Say what was assumed."""
        found, known = self._numbers.units, self._reading.units
        return [
            *self._numbers.notes.values(),
            *(
                f"{n!r} is in {u} here, and had no unit in training."
                for n, u in found.items()
                if n not in known
            ),
            *(
                f"{name!r} has no unit here, and was in {known[name]} in training."
                + " 0.5 is read as 50%." * (known[name] == "%")
                for name in sorted(self._bare & known.keys() - found.keys())
            ),
        ]

    def type(self, block: pd.DataFrame) -> pd.DataFrame:
        """Return the block, which has the model's columns. Check `doubt` before using it."""
        kinds = dict(zip(block.columns.tolist(), block.dtypes.tolist(), strict=True))
        self._bare.update(self._model.numeric)
        typed = self._numbers.read(
            {
                name: as_cells(block[name]).replace(_TRUTHS)
                for name in self._model.numeric
                if kinds[name].kind not in "biuf" and not is_numeric(block[name])
            }
        )
        for name, unit in self._numbers.units.items():
            if unit != self._reading.units.get(name, unit if unit in SIGNS else ""):
                raise InputError(
                    f"{self._where} {block[name].astype('str').str.contains(unit, regex=False).idxmax()}: "
                    f"column {name!r} is in {unit!r}, and was not in training. Convert it to plain numbers."
                )
        for name, reader in self._dates.items():
            typed[name] = (
                instants(block[name]) if is_date(block[name]) else reader.read(as_cells(block[name]))
            )
        if typed:
            block = pd.concat([block.drop(columns=list(typed)), pd.DataFrame(typed)], axis=1)[block.columns]
        floats = block.select_dtypes("floating")
        if (wild := np.argwhere(np.isinf(floats.to_numpy(np.float64, na_value=np.nan)))).size:
            raise InputError(
                f"{self._where} {block.index[wild[0, 0]]}: column {floats.columns[wild[0, 1]]!r} is "
                "infinite. Put a number there, or leave the cell empty."
            )
        return block

    def type_all(self, table: pd.DataFrame) -> pd.DataFrame:
        """Type rows that come all at once."""
        typed = self.type(table)
        if self.doubt:
            self.assume_as_in_training()
            typed = self.type(table)
        if doubt := self.doubt:
            raise doubt
        return typed


def typed_rows(X: Any, preprocessing: Preprocessing) -> pd.DataFrame:
    """Find a model's columns by name, or in an array by place, and type them. Whatever is assumed is said."""
    if is_frame(X) and not isinstance((table := as_frame(X)).columns, pd.RangeIndex):
        table = table.copy()  # joins the columns of each type, or every step below walks them one by one
        places = {str(name): place for place, name in enumerate(table.columns.tolist())}
        names = (n if n in places else find_column("X", [*places], n, "input") for n in preprocessing.columns)
        table = table.iloc[:, [places[name] for name in names]]
    else:
        table, layout = pd.DataFrame(X), preprocessing.layout or preprocessing.columns
        if table.shape[1] != len(layout):
            raise InputError(f"X has {table.shape[1]} columns, and the model learnt from {len(layout)}.")
        table = table.iloc[:, [layout.index(name) for name in preprocessing.columns]]
    if table.empty:
        raise InputError("X has no rows.")
    typist, unseen = Typist(preprocessing, "X, row"), UnseenValues(preprocessing)
    unseen.count(
        table := typist.type_all(table.set_axis(preprocessing.columns, axis=1).reset_index(drop=True))
    )
    for warning in (*typist.notes(), *unseen.warnings()):
        warnings.warn(warning, stacklevel=3)
    return table
