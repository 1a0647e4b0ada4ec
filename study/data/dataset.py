"""A table with a target, and the fingerprint that tells it from every other."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from models.tabular.columns import instants, is_date, is_identifier, is_row_number
from models.tabular.preprocessing import Preprocessing, row_numbers
from study.data.catalogue import Entry
from study.data.contents import Contents
from study.data.labels import read_labels
from study.errors import InputError, unknown


class LayoutError(InputError):
    """A table was read, but lacks the target or the shape that was asked for."""


@dataclass(frozen=True)
class Description:
    """All that planning needs to know of a data set. `classes` counts the target's distinct values.

    `numbered` says that a classifier will leave out a column of row numbers, which earlier releases kept.
    """

    name: str
    fingerprint: str
    rows: int
    columns: int
    classes: int
    image_shape: tuple[int, int, int] | None = None
    test_rows: int | None = None
    numbered: bool = field(default=False, repr=False)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and target, with rows numbered from 0.

    Attributes:
        notes: What was assumed, and how the columns will be treated.
        warnings: Which rows were left out and which labels merged. They go wherever a result goes.
        target_position: The target's place among the table's columns.
    """

    description: Description
    inputs: pd.DataFrame
    target: pd.Series
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    target_position: int | None = None
    date_orders: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        source: pd.DataFrame | Contents,
        target: str | None = None,
        entry: Entry | None = None,
        *,
        classes: bool = True,
    ) -> Self:
        """Take the named column, or else the last, as the target: `classes`, or else a quantity."""
        contents = source if isinstance(source, Contents) else Contents(source.reset_index(drop=True))
        table, notes = contents.table, list(contents.notes)
        if table.shape[1] < 2 or table.empty:
            raise InputError(
                f"{name} has {len(table)} rows and {table.shape[1]} columns. It needs rows of data, with at "
                "least one column of inputs and one for the target."
            )
        target = _find_column(name, table, target)
        position = table.columns.get_loc(target)
        typed = None if contents.cells is None else contents.cells.iloc[:, position].rename(target)
        labels = read_labels(table[target], typed, classes=classes)
        if labels.values.empty:
            raise InputError(f"the target {target!r} of {name} is empty. Name another with --target.")
        if len(labels.values) < len(table):
            table = table.loc[labels.values.index].reset_index(drop=True)
        _refuse_infinities(name, table)
        inputs = table.drop(columns=target).copy()  # the copy joins the columns into a few blocks
        entry = entry or Entry()
        if (entry.rows or len(inputs), entry.columns or inputs.shape[1]) != inputs.shape:
            notes.append(f"This is not the size of the known {name}, so it is taken as a plain table.")
            entry = Entry()
        _check_layout(name, inputs, entry)
        description = Description(
            name,
            _fingerprint([*(column for _, column in inputs.items()), labels.values]),
            rows=len(inputs),
            columns=inputs.shape[1],
            classes=labels.values.nunique(),
            image_shape=entry.image_shape,
            test_rows=entry.test_rows,
            numbered=classes and not entry.image_shape and bool(row_numbers(inputs)),
        )
        if not entry.image_shape:
            notes += _column_notes(inputs, classes=classes)
        warnings, shown = (*contents.warnings, *labels.warnings), labels.shown.reset_index(drop=True)
        return cls(description, inputs, shown, tuple(notes), warnings, position, contents.date_orders)

    def introduction(self) -> str:
        """Say how the table was read."""
        data = self.description
        size = f"{data.name}: {data.rows:,} rows, {data.columns:,} inputs, target {self.target.name!r}."
        return " ".join([size, *self.warnings, *self.notes])

    def check_inputs(self) -> None:
        """Refuse a table that has only identifiers and empty columns to learn from."""
        if all(column.isna().all() or is_identifier(column) for _, column in self.inputs.items()):
            raise InputError(
                f"{self.description.name} has no inputs but identifiers and empty columns, such as "
                f"{self.inputs.columns[0]!r}. Add columns that describe each row."
            )


def _column_notes(inputs: pd.DataFrame, *, classes: bool) -> list[str]:
    """Say how the columns will be treated. This decides nothing: each model goes by its own rows."""
    # Of plain measurements there is nothing to say, so one of them stands for all, which saves memory.
    plain = [name for name, column in inputs.items() if _is_plain(column)]
    return Preprocessing.fit(inputs.drop(columns=plain[1:]), keep_row_numbers=not classes).notes()


def _is_plain(column: pd.Series) -> bool:
    varies = column.dtype.kind in "biuf" and not column.hasnans and column.min() < column.max()
    return varies and not is_identifier(column) and not is_row_number(column)


def _find_column(name: str, table: pd.DataFrame, wanted: str | None) -> str:
    if wanted is None:
        return table.columns[-1]
    if wanted in table.columns:
        return wanted
    loosely = [column for column in table.columns if column.casefold() == wanted.strip().casefold()]
    if len(loosely) != 1:
        raise LayoutError(f"{name}: {unknown('--target column', wanted, table.columns)}")
    return loosely[0]


def _refuse_infinities(name: str, table: pd.DataFrame) -> None:
    for column, values in table.select_dtypes("floating").items():
        infinite = np.flatnonzero(np.isinf(values.to_numpy(np.float64, na_value=np.nan)))
        if len(infinite):
            raise InputError(
                f"{name}: column {column!r} is infinite in data row {infinite[0] + 1}. Put a number there, "
                "or leave the cell empty."
            )


def _check_layout(name: str, inputs: pd.DataFrame, entry: Entry) -> None:
    pixels = sum(map(pd.api.types.is_numeric_dtype, inputs.dtypes))
    if entry.image_shape and not math.prod(entry.image_shape) == pixels == inputs.shape[1]:
        raise LayoutError(
            f"image_shape {list(entry.image_shape)} does not fit {name}, which has {inputs.shape[1]} input "
            f"columns, {pixels} of them numbers. Correct it: channels, height and width."
        )
    if entry.test_rows and entry.test_rows >= len(inputs):
        raise InputError(
            f"test_rows = {entry.test_rows} leaves none of {name}'s rows to learn from. Lower it."
        )


def _fingerprint(columns: list[pd.Series]) -> str:
    """Hash names and values, but not how they are stored: a table is the same in any file format."""
    hashed = hashlib.sha256()
    for column in columns:
        hashed.update(json.dumps([column.name, len(column)]).encode())
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy("<f8", na_value=np.nan) + 0.0  # adding zero turns -0.0 into 0.0
            values[np.isnan(values)] = np.nan
            hashed.update(values.tobytes())
        elif is_date(column):
            hashed.update(b"dates" + instants(column).to_numpy().astype("<i8").tobytes())
        else:
            hashed.update(
                json.dumps(column.astype("string").to_numpy(object, na_value=None).tolist()).encode()
            )
    return hashed.hexdigest()
