"""The sign of copies: rows that repeat more than their values could by chance."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.guard.values import Codes, Floats, codes_of, is_ordered, row_codes
from boundlab.models.tabular.columns import is_free_text
from boundlab.models.tabular.pictures import is_pictures

IMPROBABLE = 0.05  # a repeat is no chance if its values lead one to expect fewer than this many
_LEAST_INPUTS = 3  # fewer that repeat, such as an empty form, are part of the distribution
_ROOM_FOR_CORRELATION = 10  # times the repeats that independent columns would give
_ENOUGH_FOR_A_PATTERN = 30
_NEARLY_ALL = 0.8


def count_copies(
    table: pd.DataFrame, target: pd.DataFrame, identifiers: Collection[str], answers: Collection[str]
) -> int:
    """Count the rows that copy another's inputs and target, or return 0 if they are too few to matter."""
    inputs, rows = row_codes(table), len(table)
    if inputs.max() + 1 == rows or not table.shape[1]:
        return 0
    whole = row_codes(target.assign(**{"\0": inputs}))
    sizes = np.bincount(whole)
    if len(sizes) >= _ENOUGH_FOR_A_PATTERN and np.gcd.reduce(sizes) > 1:  # the whole table was repeated
        return rows - len(sizes)
    expected = rows * _chances(table, inputs, identifiers, answers)
    rare = expected < IMPROBABLE
    repeats = np.bincount(whole[rare])
    repeats = repeats[repeats > 1] - 1
    # Fewer copies than this move an error by well under its standard error.
    least = min(rows / 100, math.sqrt(rows) / 2) + _ROOM_FOR_CORRELATION * expected[rare].sum() / 2
    found = len(repeats) >= _LEAST_INPUTS and np.minimum(repeats, len(repeats)).sum() >= least
    return int(repeats.sum()) if found else 0


def is_rare(
    table: pd.DataFrame, draws: int, identifiers: Collection[str] = (), answers: Collection[str] = ()
) -> NDArray[np.bool_]:
    """Say of each row whether that many further draws could hardly repeat it by chance."""
    return draws * _chances(table, row_codes(table), identifiers, answers) < IMPROBABLE


def _chances(
    table: pd.DataFrame, inputs: Codes, identifiers: Collection[str] = (), answers: Collection[str] = ()
) -> Floats:
    """Estimate each row's chance of being drawn again, from how often other inputs share each of its values.

    A model's `answers` count as categories unless they hardly repeat, since a tree gives many rows one score.
    """
    rows, own = len(table), np.bincount(inputs)[inputs]
    found = np.ones(rows)
    for name, column in table.items():
        counts = np.bincount(codes := codes_of(column))
        if name in identifiers or is_pictures(column) or (not is_ordered(column) and is_free_text(column)):
            possible = float(rows) ** 2
        elif is_ordered(column) and len(counts) > (max(2, _NEARLY_ALL * rows) if name in answers else 2):
            gaps = column.dropna().drop_duplicates().sort_values().astype(_kind(column)).diff().dropna()
            possible = 1 + gaps.sum() / gaps.min()
        else:
            possible = len(counts)
        found *= np.maximum((counts[codes] - own) / np.maximum(1, rows - own), 1 / possible)
        if found.max() < rows**-3:
            break
    return found


def _kind(column: pd.Series) -> object:
    return float if column.dtype.kind in "biuf" else column.dtype
