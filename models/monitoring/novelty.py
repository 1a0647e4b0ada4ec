"""Which rows of a file a monitor has not counted before."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.guard import Sampling
from boundlab.models.guard.copies import is_rare
from boundlab.models.guard.known import Marks, group_marks
from boundlab.models.guard.values import identifiers
from boundlab.models.tabular.columns import instants, is_row_number

_NATS = 30  # rows that hold this much information do not recur by chance
_VARIED = 20  # kinds of row, which do not recur in the same numbers by chance


def given_before(table: pd.DataFrame, files: Sequence[dict[str, Any]]) -> tuple[int, dict[str, str]]:
    """Count the first rows that were an earlier file, as in an export that grows. Return its digests too."""
    rows = _hashes(table)
    kinds, counts = np.unique(rows, return_inverse=True, return_counts=True)[1:]
    digests = {"digest": _digest(rows), "unordered": _digest(np.sort(rows))}
    information, known = np.log(len(rows) / counts[kinds]).cumsum(), [0]
    for file in files:
        if file["digest"] == digests["digest"] or (
            file["unordered"] == digests["unordered"] and len(counts) >= _VARIED
        ):
            known.append(len(rows))
        elif (
            (size := file["rows"]) < len(rows)
            and information[size - 1] > _NATS
            and _digest(rows[:size]) == file["digest"]
        ):
            known.append(size)
    return max(known), digests


def new_units(
    inputs: pd.DataFrame, sampling: Sampling, answers: Collection[str], counted: Marks
) -> tuple[NDArray[np.bool_], Marks]:
    """Find the rows of new units, by their inputs or group and never their label. Return their marks."""
    if sampling.reading == "groups":
        marks = group_marks(inputs[sampling.column])
        return ~np.isin(marks, counted), np.unique(marks)
    names = identifiers(inputs)
    unused = [name for name in names if is_row_number(inputs[name])]  # which may start again in every file
    inputs = inputs.drop(columns=[*unused, *sampling.ignored], errors="ignore")
    if not inputs.shape[1]:
        return np.ones(len(inputs), bool), np.zeros(0, np.uint64)
    marks, shuffled = _hashes(inputs), np.random.default_rng(0).permutation(len(inputs))
    once = is_rare(inputs, len(inputs) + len(counted), names, answers) | (sampling.reading == "distinct")
    repeated = np.isin(marks, counted)
    repeated[shuffled] |= pd.Series(marks[shuffled]).duplicated().to_numpy()
    return ~(once & repeated), np.unique(marks[once])


def _hashes(table: pd.DataFrame) -> Marks:
    """Hash each row, alike in any file format and order of columns."""

    def plain(column: pd.Series) -> pd.Series:
        if column.dtype.kind in "biuf":
            return column.astype(float) + 0.0
        return instants(column) if column.dtype.kind == "M" else column.astype("str")

    columns = pd.DataFrame({name: plain(table[name]) for name in sorted(table.columns)})
    return pd.util.hash_pandas_object(columns, index=False).to_numpy()


def _digest(rows: Marks) -> str:
    return hashlib.sha256(rows.astype("<u8").tobytes()).hexdigest()
