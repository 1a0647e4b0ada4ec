"""A table with a target, and the fingerprint that tells it from every other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from boundlab.models.errors import LayoutError
from boundlab.models.tabular.columns import is_identifier, is_row_number
from boundlab.models.tabular.fingerprint import fingerprint
from boundlab.models.tabular.preprocessing import Preprocessing, row_numbers
from boundlab.models.tabular.reading import Reading
from study.data.catalogue import Entry
from study.data.contents import Contents
from study.data.labels import read_labels
from study.data.options import FileOptions
from study.data.tables import typed
from study.errors import InputError


@dataclass(frozen=True)
class Description:
    """All that planning needs to know of a data set. `classes` counts the target's distinct values.

    `numbered` says that a classifier will leave out a column of row numbers, which earlier releases kept.
    `axes` names the input and the target, with their units, where there is one input.
    """

    name: str
    fingerprint: str
    rows: int
    columns: int
    classes: int
    image_shape: tuple[int, int, int] | None = None
    test_rows: int | None = None
    numbered: bool = field(default=False, repr=False)
    axes: tuple[str, str] | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and target, with rows numbered from 0.

    Attributes:
        notes: What was assumed, and how the columns will be treated.
        warnings: Which rows were left out and which labels merged. They go wherever a result goes.
        target_position: The target's place among the table's columns.
        options: What the user said about the file.
        kinds: Whether each input is a number, category, text or date, or is left out.
        guesses: How many of the notes are about reading. The others are about learning.
    """

    description: Description
    inputs: pd.DataFrame
    target: pd.Series
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    target_position: int | None = None
    reading: Reading = field(default_factory=Reading)
    options: FileOptions = field(default_factory=FileOptions)
    kinds: dict[str, str] = field(default_factory=dict)
    guesses: int = 0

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
        entry = entry or Entry()
        options = FileOptions(**entry.stated)
        contents = source if isinstance(source, Contents) else Contents(source.reset_index(drop=True))
        if contents.target is None:
            contents = typed(contents, name, options, target, classes=classes)
        assert contents.target
        table, notes, reading, (position, cells) = (
            contents.table,
            [*contents.notes],
            contents.reading,
            contents.target,
        )
        target = str(cells.name)
        labels = read_labels(table[target], cells, classes=classes)
        if labels.values.empty:
            raise InputError(f"the target {target!r} of {name} is empty. Name another with --target.")
        if len(labels.values) < len(table):
            table = table.loc[labels.values.index].reset_index(drop=True)
        _refuse_infinities(name, table)
        inputs = table.drop(columns=target).copy()  # the copy joins the columns into a few blocks
        if (entry.rows or len(inputs), entry.columns or inputs.shape[1]) != inputs.shape:
            notes.append(f"This is not the size of the known {name}, so it is taken as a plain table.")
            entry = Entry()
        _check_layout(name, inputs, entry)
        # Of plain measurements there is nothing to say, so one of them stands for all, which saves time.
        special = inputs.iloc[:, :0] if entry.image_shape else inputs.drop(columns=_measurements(inputs)[1:])
        guessed = special.drop(columns=list(reading.types), errors="ignore")
        overruled = {  # the types that the values do not show
            column: kind
            for column, kind in reading.types.items()
            if column in inputs and column.casefold() in {stated.casefold() for stated in options.types}
            if kind == "text" or is_identifier(inputs[column]) or is_row_number(inputs[column])
        }
        description = Description(
            name,
            fingerprint([*(column for _, column in inputs.items()), labels.values], overruled),
            rows=len(inputs),
            columns=inputs.shape[1],
            classes=labels.values.nunique(),
            image_shape=entry.image_shape,
            test_rows=entry.test_rows,
            numbered=classes and bool(row_numbers(guessed)),
            axes=(reading.with_unit(inputs.columns[0]), reading.with_unit(target))
            if inputs.shape[1] == 1
            else None,
        )
        roles, guesses = None, len(notes)
        if not entry.image_shape:  # this decides nothing: each model goes by its own rows
            roles = Preprocessing.fit(
                special, keep_row_numbers=not classes, reading=reading, vocabulary=False
            )
            notes += roles.notes()
            if {"identifier", "row number", "numeric text"} & roles.findings.keys():
                notes.append("To use a column that is left out, state its type with --type COLUMN=TYPE.")
        kinds = {column: roles.kind(column) if roles and column in special else "number" for column in inputs}
        warnings, shown = (*contents.warnings, *labels.warnings), labels.shown.reset_index(drop=True)
        return cls(
            description, inputs, shown, tuple(notes), warnings, position, reading, options, kinds, guesses
        )

    def introduction(self) -> str:
        """Say how the table was read."""
        data = self.description
        size = f"{data.name}: {data.rows:,} rows, {data.columns:,} inputs, target {self.target.name!r}."
        return " ".join([size, *self.warnings, *self.notes])

    def check_inputs(self) -> None:
        """Refuse a table that has only identifiers and empty columns to learn from."""
        stated = self.reading.types
        if all(c.isna().all() or (n not in stated and is_identifier(c)) for n, c in self.inputs.items()):
            raise InputError(
                f"{self.description.name} has no inputs but identifiers and empty columns, such as "
                f"{self.inputs.columns[0]!r}. Add columns that describe each row."
            )


def _measurements(inputs: pd.DataFrame) -> list[str]:
    """Name the columns of numbers that vary, have no gap, and cannot be identifiers."""
    found = []
    for names, values in _numbers(inputs):
        head = np.sort(values[: len(values) // 8 + 10], axis=0)
        fractional, repeats = (head != np.floor(head)).any(0), (head[1:] == head[:-1]).sum(0)
        plain = (values.min(0) < values.max(0)) & (fractional | (repeats > len(values) / 10 + 1))
        found += names[plain].tolist()
    return found


def _numbers(table: pd.DataFrame) -> Iterator[tuple[pd.Index, np.ndarray]]:
    """Yield the names and values of the numeric columns, a few at a time."""
    places = [place for place, kind in enumerate(table.dtypes) if kind.kind in "biuf"]
    for start in range(0, len(places), step := 2**22 // len(table) + 1):
        part = table.iloc[:, places[start : start + step]]
        yield part.columns, part.to_numpy(np.float64, na_value=np.nan)


def _refuse_infinities(name: str, table: pd.DataFrame) -> None:
    for names, values in _numbers(table.loc[:, [kind.kind == "f" for kind in table.dtypes]]):
        if np.isinf(values).any():
            place, row = np.argwhere(np.isinf(values.T))[0]
            raise InputError(
                f"{name}: column {names[place]!r} is infinite in data row {row + 1}. Put a number there, or "
                "leave the cell empty."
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
