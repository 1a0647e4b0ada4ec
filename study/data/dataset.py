"""A table with a target, and the fingerprint that tells it from every other."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError, LayoutError
from boundlab.models.tabular import roles
from boundlab.models.tabular.columns import is_identifier, is_row_number, numeric_blocks, row_numbers
from boundlab.models.tabular.encoders.base import Task
from boundlab.models.tabular.fingerprint import fingerprint
from boundlab.models.tabular.reading import Reading
from study.data.catalogue import Entry
from study.data.labels import Labels, read_labels
from study.data.options import FileOptions
from study.data.tables import Contents


@dataclass(frozen=True)
class Description:
    """All that planning needs to know of a data set. `classes` counts the target's distinct values.

    `numbered` says that a classifier will leave out a column of row numbers, which earlier releases kept.
    `worded` says that it will read free text of no stated type, which their studies did not.
    `axes` names the input and the target, with their units, where there is one input.
    `kinds` are those of its columns, if it has been read.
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
    worded: bool = field(default=False, repr=False)
    kinds: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def is_of_images(self) -> bool:
        """Whether a row is one image and no more: its pixels, or its file."""
        return bool(self.image_shape) or (self.columns, self.kinds) == (1, ("image",))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and target, with rows numbered from 0.

    Attributes:
        notes: What was assumed, and how the columns will be treated.
        warnings: Which rows were left out and which labels merged. They go wherever a result goes.
        target_position: The target's place among the table's columns.
        options: What the user said about the file.
        kinds: Whether each input is a number, category, text, date or image, or is left out.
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

    @classmethod
    def of_contents(
        cls, name: str, contents: Contents, entry: Entry, *, classes: bool, learnt_from: bool = True
    ) -> Self:
        """Take a typed table. Only one that is `learnt_from` gets notes on how its columns will be used."""
        table, notes, reading = contents.table.reset_index(drop=True), [*contents.notes], contents.reading
        position, cells = contents.target or (None, None)
        if cells is None:
            targets, zeros = [], pd.Series(0, table.index)
            labels = Labels(zeros, zeros, [])
        else:
            targets, labels = [cells.name], read_labels(table[cells.name], cells, classes=classes)
        if labels.values.empty:
            raise InputError(f"the target {targets[0]!r} of {name} is empty. Name another with --target.")
        if len(labels.values) < len(table):
            table = table.loc[labels.values.index].reset_index(drop=True)
        _refuse_infinities(name, table)
        # A copy joins the columns into a few blocks, which only many columns need, or someone else's.
        inputs = table.drop(columns=targets).copy(deep=table.shape[1] > 50 or not contents.cells)
        if (entry.rows or len(inputs), entry.columns or inputs.shape[1]) != inputs.shape:
            notes.append(f"This is not the size of the known {name}, so it is taken as a plain table.")
            entry = Entry(**entry.stated)
        _check_layout(name, inputs, entry)
        overruled = {  # the types that the values do not show
            column: kind
            for column, kind in reading.types.items()
            if column in inputs
            if kind.partition(":")[0] not in ("number", "category", "date", "image")
            or is_identifier(inputs[column])
            or is_row_number(inputs[column])
        }
        kinds, numbered = dict.fromkeys(inputs.columns, "number") if learnt_from else {}, False
        if learnt_from and not entry.image_shape:  # this decides nothing: each model goes by its own rows
            found = roles.Roles.of(inputs, Task(reading, classes))
            kinds = {column: found.kinds.get(column, "left out") for column in kinds}
            numbered = classes and bool(
                row_numbers(inputs.drop(columns=list(reading.types), errors="ignore"))
            )
            notes += roles.sentences(found.findings)
            if {roles.IDENTIFIER, roles.ROW_NUMBER, roles.NUMERIC_TEXT} & found.findings.keys():
                notes.append("To use a column that is left out, state its type with --type COLUMN=TYPE.")
        axes = [reading.with_unit(column) for column in [*inputs.columns[:2], *targets]]
        description = Description(
            name,
            fingerprint(inputs, labels.values, overruled),
            rows=len(inputs),
            columns=inputs.shape[1],
            classes=labels.values.nunique(),
            image_shape=entry.image_shape,
            test_rows=entry.test_rows,
            numbered=numbered,
            axes=(axes[0], axes[1]) if targets and len(axes) == 2 else None,
            worded=any(kind == "text" and column not in reading.types for column, kind in kinds.items()),
            kinds=tuple(sorted({*kinds.values()})),
        )
        warnings, shown = (*contents.warnings, *labels.warnings), labels.shown.reset_index(drop=True)
        options = FileOptions(**entry.stated)
        return cls(description, inputs, shown, tuple(notes), warnings, position, reading, options, kinds)

    def introduction(self) -> str:
        """Say how the table was read."""
        data = self.description
        rest = "columns" if self.target.name is None else f"inputs, target {self.target.name!r}"
        size = f"{data.name}: {data.rows:,} rows, {data.columns:,} {rest}."
        return " ".join([size, *self.warnings, *self.notes])

    def check_inputs(self) -> None:
        """Refuse a table that has only identifiers and empty columns to learn from."""
        kept = {*self.reading.types, *(name for name, kind in self.kinds.items() if kind == "text")}
        if all(c.isna().all() or (n not in kept and is_identifier(c)) for n, c in self.inputs.items()):
            raise InputError(
                f"{self.description.name} has no inputs but identifiers and empty columns, such as "
                f"{self.inputs.columns[0]!r}. Add columns that describe each row."
            )


def _refuse_infinities(name: str, table: pd.DataFrame) -> None:
    for names, values in numeric_blocks(table.loc[:, [kind.kind == "f" for kind in table.dtypes]]):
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
