"""What a model has learnt from, as hashes, so that later rows can be told from those."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.guard.sampling import Sampling
from boundlab.models.guard.values import Codes
from boundlab.models.tabular.columns import texts
from boundlab.models.tabular.preprocessing import Preprocessing

Marks = NDArray[np.uint64]

_ROWS_AT_ONCE = 4096


def marks(
    preprocessing: Preprocessing, table: pd.DataFrame, labels: Codes, sampling: Sampling
) -> dict[str, Marks]:
    """Return a bundle's record of some rows: each as the model sees it, with its label, and their groups."""
    rows = [
        _mark(row, label) for row, label in zip(_hashes(preprocessing, table), labels.tolist(), strict=True)
    ]
    found = {"marks": np.unique(np.array(rows, np.uint64))}
    if sampling.reading == "groups":
        found["groups"] = np.unique(group_marks(table[sampling.column]))
    return found


def matches(
    preprocessing: Preprocessing, table: pd.DataFrame, learnt: Marks, labels: int
) -> NDArray[np.bool_]:
    """Say, for each row and each label, whether the model learnt from that row's inputs with that label."""
    found = [[_mark(row, label) for label in range(labels)] for row in _hashes(preprocessing, table)]
    return np.isin(np.array(found, np.uint64), learnt)


def quantity_marks(x: NDArray[np.float64], y: NDArray[np.float64]) -> Marks:
    """Hash each of a regression's encoded rows twice: its inputs alone, and with its target.

    The last bits are rounded off, since another batch or processor may encode a row otherwise there.
    """
    bits = ((np.column_stack([x, y]) + 0.0).view(np.uint64) + 2**15 >> 16).astype("<u8")
    hashes = ((hashlib.blake2b(row[:-1].tobytes(), digest_size=8), int(row[-1])) for row in bits)
    return np.array([(_mark(inputs, -1), _mark(inputs, target)) for inputs, target in hashes], np.uint64)


def row_marks(preprocessing: Preprocessing, table: pd.DataFrame, y: NDArray[np.float64]) -> Marks:
    """Return `quantity_marks` for typed rows. An image goes by its file, as features may round off."""
    encode = preprocessing.identity if preprocessing.of_kind("image") else preprocessing.unscaled
    return quantity_marks(encode(table).astype(float), y)


def group_marks(column: pd.Series) -> Marks:
    """Hash each row's group, alike in any file format: 007 is 7."""
    codes, names = pd.factorize(texts(column).fillna("").str.replace(r"^0+(?=[0-9]+$)", "", regex=True))
    found = [_mark(hashlib.blake2b(name.encode(), digest_size=8), 0) for name in names]
    return np.array(found, np.uint64)[codes]


def _hashes(preprocessing: Preprocessing, table: pd.DataFrame) -> Iterator[hashlib.blake2b]:
    for start in range(0, len(table), _ROWS_AT_ONCE):
        for row in (preprocessing.identity(table.iloc[start : start + _ROWS_AT_ONCE]) + 0.0).astype("<f4"):
            yield hashlib.blake2b(row.tobytes(), digest_size=8)


def _mark(row: hashlib.blake2b, label: int) -> int:
    labelled = row.copy()
    labelled.update(label.to_bytes(8, signed=True))
    return int.from_bytes(labelled.digest(), "little")
