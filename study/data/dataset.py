"""A table with a target, and the fingerprint that tells it from every other."""

import hashlib
import json
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from models.columns import instants, is_date, is_identifier
from models.preprocessing import Preprocessing
from study.data.catalogue import Entry
from study.data.cells import PADDED
from study.errors import InputError, unknown

_NO_LABEL = ["", "?", "n/a", "#n/a", "nan", "null"]


class LayoutError(InputError):
    """A table was read, but lacks the target or the shape that was asked for."""


@dataclass(frozen=True)
class Description:
    """All that planning needs to know of a data set. `classes` counts the target's distinct values."""

    name: str
    fingerprint: str
    rows: int
    columns: int
    classes: int
    image_shape: tuple[int, int, int] | None = None
    test_rows: int | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and target, with rows numbered from 0. `notes` says what was assumed or left out.

    `target_position` is the target's place among the table's columns.
    """

    description: Description
    inputs: pd.DataFrame
    target: pd.Series
    notes: tuple[str, ...] = ()
    target_position: int | None = None

    @classmethod
    def of(
        cls, name: str, table: pd.DataFrame, target: str | None = None, entry: Entry | None = None
    ) -> Self:
        """Take the named column, or else the last, as the target."""
        if table.shape[1] < 2 or table.empty:
            raise InputError(
                f"{name} has {len(table)} rows and {table.shape[1]} columns. It needs rows of data, with at "
                "least one column of inputs and one for the target."
            )
        target = _find_column(name, table, target)
        notes = []
        absent = _unlabelled(table[target])
        if unlabelled := int(absent.sum()):
            if unlabelled == len(table):
                raise InputError(f"the target {target!r} of {name} is empty. Name another with --target.")
            table = table[~absent]
            notes.append(f"Left out {unlabelled:,} rows with no target.")
        table = table.reset_index(drop=True)
        _refuse_infinities(name, table)
        labels = _one_spelling(table[target])
        if labels.nunique() < table[target].nunique():
            notes.append("Labels that differ only in letter case or spacing are one label.")
        inputs = table.drop(columns=target).copy()  # the copy joins the columns into a few blocks

        entry = entry or Entry()
        if (entry.rows or len(inputs), entry.columns or inputs.shape[1]) != inputs.shape:
            notes.append(f"This is not the size of the known {name}, so it is taken as a plain table.")
            entry = Entry()
        _check_layout(name, inputs, entry)
        description = Description(
            name,
            _fingerprint([*(column for _, column in inputs.items()), labels]),
            rows=len(inputs),
            columns=inputs.shape[1],
            classes=labels.nunique(),
            image_shape=entry.image_shape,
            test_rows=entry.test_rows,
        )
        if digits := table.attrs.get(PADDED, {}).get(target):
            labels = labels.astype("str").str.zfill(digits)  # the label 007 is not to be shown as 7
        return cls(description, inputs, labels, tuple(notes), table.columns.get_loc(target))

    def check_inputs(self) -> None:
        """Refuse a table that has only identifiers and empty columns to learn from."""
        if all(column.isna().all() or is_identifier(column) for _, column in self.inputs.items()):
            raise InputError(
                f"{self.description.name} has no inputs but identifiers and empty columns, such as "
                f"{self.inputs.columns[0]!r}. Add columns that describe each row."
            )

    def column_notes(self) -> list[str]:
        """Say how the columns will be treated. This decides nothing: each model goes by its own rows.

        The sentences are those of `Preprocessing.notes`, so that repeats can be left out.
        """
        if self.description.image_shape:
            return []
        # Of plain measurements there is nothing to say, so one of them stands for all, which saves memory.
        plain = [name for name, column in self.inputs.items() if _is_plain(column)]
        return Preprocessing.fit(self.inputs.drop(columns=plain[1:])).notes()


def _is_plain(column: pd.Series) -> bool:
    varies = column.dtype.kind in "biuf" and not column.hasnans and column.min() < column.max()
    return varies and not is_identifier(column)


def _find_column(name: str, table: pd.DataFrame, wanted: str | None) -> str:
    if wanted is None:
        return table.columns[-1]
    if wanted in table.columns:
        return wanted
    loosely = [column for column in table.columns if column.casefold() == wanted.strip().casefold()]
    if len(loosely) != 1:
        raise LayoutError(f"{name}: {unknown('--target column', wanted, table.columns)}")
    return loosely[0]


def _unlabelled(target: pd.Series) -> pd.Series:
    """Find the gaps, and the words that programs write for one. NA beside EU and AS is a label."""
    if pd.api.types.is_numeric_dtype(target):
        return target.isna()
    texts = target.astype("str").str.strip()
    absent = target.isna() | texts.str.lower().isin(_NO_LABEL)
    others = texts[~absent & (texts != "NA")]
    labels = pd.Series(others.unique(), dtype="str")
    is_code = len(labels) < 2 or labels.str.fullmatch("[A-Z]{2}").sum() > 1
    return absent if is_code else absent | (texts == "NA")


def _one_spelling(target: pd.Series) -> pd.Series:
    """Give each text label its most common spelling."""
    if target.dtype.kind == "f" and ((target % 1 == 0) & (target.astype("float64").abs() < 2**53)).all():
        return target.astype("int64")  # so that the label 1 is not shown as 1.0
    if pd.api.types.is_numeric_dtype(target):
        return target.copy()
    texts = target.astype("str").str.normalize("NFKC").str.strip()
    spellings = {text.casefold(): text for text in reversed(texts.value_counts().index)}
    return texts.str.casefold().map(spellings)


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
