"""How a table's rows were sampled: one by one, in groups, or over time. That decides how they may be cut."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from numpy.typing import NDArray

from boundlab.models.errors import InputError, find_column
from boundlab.models.tabular.columns import as_cells, is_date, is_numeric
from boundlab.models.tabular.reading import type_flag
from boundlab.models.tabular.splits import Cut, Positions, Split, split_groups, split_in_time


@dataclass(frozen=True, eq=False)
class Design:
    """`keys` holds each row's group or time, as the column `group` or `time` gives it."""

    group: str | None = None
    time: str | None = None
    keys: NDArray[Any] | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, groups: Positions | None, group: str | None, time: str | None) -> Self:
        """Look up the column that the user named, if any."""
        if group:
            return cls(find_column("the inputs", list(table.columns), group, "--group"), None, groups)
        if not time:
            return cls()
        column = table[name := find_column("the inputs", list(table.columns), time, "--time")]
        if not (is_date(column) or is_numeric(column)):
            raise InputError(f"--time {name} holds neither dates nor numbers. Try {type_flag(name, 'date')}.")
        if column.isna().any():
            raise InputError(
                f"--time {name} is empty in data row {column.isna().argmax() + 1}. Give each row a time."
            )
        return cls(None, name, column.to_numpy())

    def split(self, cut: Cut, labels: Positions) -> Split:
        """Cut the rows."""
        if self.keys is None:
            return cut.split(labels)
        return split_groups(self.keys, cut) if self.group else split_in_time(self.keys, cut)

    def period(self, table: pd.DataFrame, rows: Positions) -> list[str] | None:
        """Return the first and the last time of some rows."""
        ends = None if self.time is None else as_cells(table[self.time].iloc[rows].agg(["min", "max"]))
        return None if ends is None else [text.removesuffix(" 00:00:00") for text in ends]
