"""From a table to a network's inputs. Everything here is learnt, so it is fitted on prior rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST_CATEGORIES = 100  # of one column; rarer ones are treated as unseen
_MOST_DEVIATIONS = 1e4  # keeps a wild value within float32, where it would otherwise become infinite


@dataclass(frozen=True)
class Preprocessing:
    """Standardises numbers and one-hot encodes the rest. Its fields are plain JSON.

    A missing number becomes the mean. Categories ignore letter case; a missing or unseen one is all zeros.
    """

    numeric: list[str]
    centre: list[float]
    spread: list[float]
    categories: dict[str, list[str]]

    @classmethod
    def fit(cls, table: pd.DataFrame, *, pooled: bool = False) -> Self:
        """Learn from `table`. `pooled` gives all columns one mean and deviation, as suits pixels."""
        numeric = [name for name, kind in table.dtypes.items() if pd.api.types.is_numeric_dtype(kind)]
        values = np.ma.masked_invalid(_numbers(table[numeric]), copy=False).shrink_mask()
        sample = values.reshape(-1, 1) if pooled else values
        centre, spread = np.ma.filled(sample.mean(0), 0), np.ma.filled(sample.std(0), 0)
        constant = spread <= 1e-12 * np.abs(centre)
        centre, spread = (np.broadcast_to(v, len(numeric)) for v in (centre, np.where(constant, 1, spread)))
        categories = {
            name: sorted(_texts(table[name]).value_counts().index[:_MOST_CATEGORIES])
            for name in table.columns.difference(numeric, sort=False)
        }
        return cls(numeric, centre.tolist(), spread.tolist(), categories)

    @property
    def width(self) -> int:
        """The number of inputs that a row becomes."""
        return len(self.numeric) + sum(map(len, self.categories.values()))

    def __call__(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Encode each row by itself: no row affects another."""
        values = _numbers(table[self.numeric])
        with np.errstate(over="ignore"):
            values -= self.centre
            values /= self.spread
        values[np.isnan(values)] = 0
        parts = [values.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=values)]
        for name, seen in self.categories.items():
            parts.append(pd.Index(seen).get_indexer(_texts(table[name]))[:, None] == np.arange(len(seen)))
        return np.ascontiguousarray(np.concatenate(parts, axis=1, dtype=np.float32))


def _numbers(table: pd.DataFrame) -> NDArray[np.float64]:
    return table.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def _texts(column: pd.Series) -> pd.Series:
    # Plain text, since a categorical column would bring along the categories of rows that it does not hold.
    return column.astype("string").str.normalize("NFKC").str.strip().str.casefold()
