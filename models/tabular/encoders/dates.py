"""Dates."""

from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PositiveFloat

from boundlab.models.tabular.columns import instants, is_date
from boundlab.models.tabular.encoders.base import MOST_DEVIATIONS, Encoder, Input, Task

_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


class Dates(Encoder):
    """A date as a standardised trend, and the sine and cosine of its place in each cycle."""

    kind, rank = "date", 2
    finding = "Dates become a trend, and a place in the year, week and day"

    centre: float
    spread: PositiveFloat
    cycles: list[Literal["year", "week", "day"]]

    @classmethod
    def accepts(cls, column: pd.Series, task: Task) -> bool:
        """Take dates, with or without a time of day."""
        return is_date(column) and bool(column.notna().any())

    @classmethod
    def fit(cls, table: pd.DataFrame, task: Task) -> Self:
        """Keep the cycles that the dates go round, and within which they differ."""
        known = _days(table.iloc[:, 0].dropna())
        cycles: Any = [name for name, period in _CYCLES.items() if np.ptp(known) > period]
        cycles = [name for name in cycles if np.ptp(known % _CYCLES[name]) > 1e-6]
        spread = float(known.std()) if np.ptp(known) else 1.0
        return cls(columns=list(table.columns), centre=float(known.mean()), spread=spread, cycles=cycles)

    def encode(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Return the trend, the sines and the cosines. A missing date is all zeros."""
        times = _days(table[self.columns[0]])
        trend = np.clip((times - self.centre) / self.spread, -MOST_DEVIATIONS, MOST_DEVIATIONS)
        angles = [2 * np.pi * (times / _CYCLES[name] % 1) for name in self.cycles]
        return np.nan_to_num(np.column_stack([trend, *map(np.sin, angles), *map(np.cos, angles)]))

    @cached_property
    def inputs(self) -> list[Input]:
        """The trend, then the seasons."""
        [name] = self.columns
        return [Input(name, self.spread), *[Input(f"the season of {name}")] * (2 * len(self.cycles))]


def _days(column: pd.Series) -> NDArray[np.float64]:
    """Return dates as days since 1970, with NaN where one is missing."""
    return (instants(column).to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")
