"""Hashes by which the ledger knows a table again, though its rows, its columns or their order have changed.

They are stored, so they must never change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.steps import content_key
from boundlab.models.tabular.columns import is_row_number

Hashes = NDArray[np.uint64]

_FEW_VALUES = 20  # two such columns may hold the same cells by chance, so their names count too
_SAMPLED_COLUMNS, _SAMPLE = 8, 64
_RUNS = 16  # of equal labels, in a stretch
_LABEL_BITS = 8

# Where a tenth of the values repeat, a new draw of as many rows meets about a fifth of them by chance.
_REPEATING, _SHARED, _LEAST_SHARED = 0.1, 0.4, 10
_AGREEING = 0.95  # of the labels of shared values


@dataclass(frozen=True)
class Traces:
    """What a table leaves in the ledger.

    Attributes:
        labels: A hash of how many rows have each label.
        columns: For each column, a hash of all its cells with their labels, in any order.
        samples: Rare values with their labels: of whole rows, of stretches of labels, and of some columns.
            Each has the values whose hashes are least, so tables that share rows sample the same ones.
    """

    labels: str
    columns: Sequence[str]
    samples: Sequence[Sequence[int]]

    @classmethod
    def of(cls, inputs: pd.DataFrame, target: pd.Series) -> Self:
        """Hash a table. A constant column tells no tables apart, and row numbers may start again in any."""
        places, labels = pd.factorize(target.to_numpy(), sort=True)[0], _hashes(target)
        marks, samples, rows = set(), [], np.zeros(len(target), np.uint64)
        for name, column in inputs.items():
            distinct = pd.unique(cells := _hashes(column))
            if len(distinct) > 1:
                total = pd.util.hash_array(cells + places.astype(np.uint64)).sum()
                marks.add(content_key(str(name) if len(distinct) <= _FEW_VALUES else "", int(total))[:12])
            if 2 * len(distinct) < len(cells) or not _numbers_rows(column):
                rows += cells * np.uint64(int(content_key(str(name))[:16], 16) | 1)
                samples.append(_sample(cells, labels, distinct))
        whole = [_sample(pd.util.hash_array(rows), labels), _sample(*_stretches(labels))]
        samples = [*filter(None, whole), *sorted(filter(None, samples))[:_SAMPLED_COLUMNS]]
        return cls(content_key(np.bincount(places).tolist()), sorted(marks), samples)

    def matches(self, other: "Traces") -> bool:
        """Say whether half of the narrower table's columns are in the other, or many of its rows."""
        shared = len({*self.columns} & {*other.columns})
        narrower = min(map(len, (self.columns, other.columns)))
        overlap = 2 * shared >= narrower and (shared or self.columns == other.columns)
        if self.labels == other.labels and overlap:
            return True
        likely = (theirs for theirs in other.samples if not self._sampled.isdisjoint(theirs))
        return any(_share_rows(own, theirs) for theirs in likely for own in self.samples)

    @cached_property
    def _sampled(self) -> set[int]:
        return {value for sample in self.samples for value in sample}


def _hashes(column: pd.Series) -> Hashes:
    if pd.api.types.is_numeric_dtype(column):  # as float32, which survives a trip through text
        return pd.util.hash_array(column.to_numpy(np.float32, na_value=np.nan) + np.float32(0))
    codes, texts = pd.factorize(column.astype("string").fillna(""))
    return pd.util.hash_array(texts.to_numpy(object), categorize=False)[codes]


def _numbers_rows(column: pd.Series) -> bool:
    """Look first at a few cells, which settle it for most columns of a wide table."""
    has_fractions = column.dtype.kind == "f" and any(
        cell % 1 > 0 for cell in column.to_numpy(float)[:20].tolist()
    )
    return not has_fractions and is_row_number(column)


def _stretches(labels: Hashes) -> tuple[Hashes, Hashes]:
    """Hash the course of the labels from each change on. Return each stretch's first label too."""
    starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
    runs = pd.util.hash_array(labels[starts] + np.diff(starts, append=len(labels)).astype(np.uint64))
    found = np.zeros(max(0, len(runs) - _RUNS), np.uint64)
    for step in range(_RUNS):
        found = found * np.uint64(1_000_003) + runs[step : step + len(found)]
    return pd.util.hash_array(found), labels[starts[: len(found)]]


def _sample(values: Hashes, labels: Hashes, distinct: Hashes | None = None) -> list[int]:
    """Return the least values, each with its label in the last bits, or none if they recur by chance."""
    distinct = pd.unique(values) if distinct is None else distinct
    if (size := min(_SAMPLE, len(distinct))) < _LEAST_SHARED:
        return []
    rows = np.flatnonzero(values <= np.partition(distinct, size - 1)[size - 1])
    _, firsts, counts = np.unique(values[rows], return_index=True, return_counts=True)
    if np.mean(counts > 1) > _REPEATING:
        return []
    rows = rows[firsts]
    return (values[rows] >> 20 << _LABEL_BITS | labels[rows] % 2**_LABEL_BITS).tolist()


def _share_rows(first: Sequence[int], second: Sequence[int]) -> bool:
    """Compare two samples as far as both reach."""
    end = min(first[-1], second[-1]) >> _LABEL_BITS
    ours, theirs = (
        {each >> _LABEL_BITS for each in s if each >> _LABEL_BITS <= end} for s in (first, second)
    )
    shared = len({*first} & {*second})
    return shared >= max(_LEAST_SHARED, _SHARED * min(len(ours), len(theirs)), _AGREEING * len(ours & theirs))
