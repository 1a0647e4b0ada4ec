"""A reading, applied to one table: the rows that count, and how they may be cut."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.guard.sampling import Sampling
from boundlab.models.guard.values import row_codes
from boundlab.models.streams import stream_seed
from boundlab.models.tabular.columns import as_cells, texts
from boundlab.models.tabular.splits import Cut, Positions, Split, split_groups, split_in_time

PAST_SHARE = 0.7
"""Of the rows of a back-test. The rest are scored."""


@dataclass(frozen=True, eq=False)
class Design:
    """`rows` are the places of those that count. The others have an entry for every row of the table.

    Attributes:
        groups, times: Under those readings, a number for its group, or its time.
        inputs: Where copies count once, a number for its input.
    """

    sampling: Sampling
    rows: Positions
    groups: Positions | None = None
    times: pd.Series | None = None
    inputs: Positions | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, sampling: Sampling) -> Self:
        """Apply a reading that is already chosen. It reads no target, and decides nothing."""
        rows, column = np.arange(len(table)), None if sampling.column is None else table[sampling.column]
        if sampling.reading == "groups":  # rows that name no group may all be of one
            assert column is not None
            values = column if column.dtype.kind in "biuf" else texts(column)
            return cls(sampling, rows, groups=pd.factorize(values, use_na_sentinel=False)[0])
        times = inputs = None
        if sampling.reading == "back-test":
            times = pd.Series(rows + 1) if column is None else column.ffill().bfill()
        if sampling.reading == "distinct" or sampling.copies:
            turns = rows  # in time, an input counts where it is first seen
            if times is None:
                turns = np.random.default_rng(stream_seed(0, "copies")).permutation(rows)
            inputs = row_codes(table.drop(columns=list(sampling.ignored)))
            rows = np.sort(turns[np.unique(inputs[turns], return_index=True)[1]])
        return cls(sampling, rows, times=times, inputs=inputs)

    @property
    def copies(self) -> Positions | None:
        """Where copies count once, how many rows have each row's input."""
        return None if self.inputs is None else np.bincount(self.inputs)[self.inputs]

    def split(self, cut: Cut, labels: NDArray[Any]) -> Split:
        """Cut the rows that count. No group and no moment lies in two parts."""
        if self.groups is not None:
            return split_groups(self.groups, cut)
        if cut.test_rows:
            cut = replace(cut, test_rows=int((self.rows >= len(labels) - cut.test_rows).sum()))
        if self.times is None:
            parts = cut.split(labels[self.rows])
        else:
            parts = split_in_time(self.times.to_numpy()[self.rows], cut)
        return Split(*(self.rows[part] for part in vars(parts).values()))

    def scored(self) -> Positions:
        """Return the rows on which to score a model that learnt from none of them."""
        if self.times is None:
            return self.rows
        return np.sort(self.split(Cut(0, PAST_SHARE), self.rows).certification)

    def about(self, scored: Positions) -> Sampling:
        """Return the reading, with the period of the rows that a back-test scored."""
        if self.times is None:
            return self.sampling
        times = self.times.iloc[scored].agg(["min", "max"])
        ends = as_cells(times.round(6) if times.dtype.kind == "f" else times).str.removesuffix(" 00:00:00")
        return replace(self.sampling, period=[end if self.sampling.column else f"row {end}" for end in ends])
