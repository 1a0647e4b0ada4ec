"""How a column of dates becomes inputs."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict

from boundlab.models.tabular.columns import MOST_DEVIATIONS, instants

_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days


@dataclass(frozen=True)
class DateEncoding:
    """A date as a standardised trend, and the sine and cosine of its place in each cycle.

    `order` is how the file had them written, which settles new rows that could be read either way.
    """

    __pydantic_config__ = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    centre: float
    spread: float
    cycles: list[Literal["year", "week", "day"]]
    order: Literal["day-first", "month-first"] | None = None

    @classmethod
    def fit(cls, column: pd.Series, order: Any = None) -> Self:
        """Keep the cycles that the dates go round, and within which they differ."""
        known = _days(column.dropna())
        cycles: Any = [name for name, period in _CYCLES.items() if np.ptp(known) > period]
        cycles = [name for name in cycles if np.ptp(known % _CYCLES[name]) > 1e-6]
        return cls(float(known.mean()), float(known.std()) if np.ptp(known) else 1.0, cycles, order)

    def __call__(self, column: pd.Series) -> NDArray[np.float64]:
        times = _days(column)
        trend = np.clip((times - self.centre) / self.spread, -MOST_DEVIATIONS, MOST_DEVIATIONS)
        angles = [2 * np.pi * (times / _CYCLES[name] % 1) for name in self.cycles]
        return np.nan_to_num(np.column_stack([trend, *map(np.sin, angles), *map(np.cos, angles)]))


def _days(column: pd.Series) -> NDArray[np.float64]:
    """Return dates as days since 1970, with NaN where one is missing."""
    return (instants(column).to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")
