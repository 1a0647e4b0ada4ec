"""Numbers, and the marks that say where one is missing."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from boundlab.models.tabular.columns import is_numeric, numbers
from boundlab.models.tabular.encoders.base import MOST_DEVIATIONS, Encoder, Input, Task

CONSTANT = "Constant, and so of no use"
_COMPONENTS = 20


class Numbers(Encoder):
    """Standardises numbers. A missing one becomes the mean.

    `components` are directions among the standardised numbers, which `unscaled` gives in their place.
    """

    kind, rank, joint = "number", 0, True

    centre: list[float]
    spread: list[PositiveFloat]
    components: list[list[float]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if any(len(each) != len(self.columns) for each in (self.centre, self.spread, *self.components)):
            raise ValueError("its columns, means and deviations do not agree")
        return self

    @classmethod
    def accepts(cls, column: pd.Series, task: Task) -> bool:
        """Take numbers, truth values and durations."""
        return is_numeric(column)

    @classmethod
    def fit(cls, table: pd.DataFrame, task: Task) -> Self:
        """Learn each column's mean and deviation. A constant column's deviation is 1."""
        known = np.ma.masked_invalid(numbers(table), copy=False).shrink_mask()
        sample = known.reshape(-1, 1) if task.pooled else known
        with np.errstate(over="ignore", invalid="ignore"):
            centre, spread = (np.nan_to_num(np.ma.filled(v, 0)) for v in (sample.mean(0), sample.std(0)))
        spread = np.where(spread <= 1e-12 * np.abs(centre), 1.0, spread)
        centres, spreads = (np.broadcast_to(v, table.shape[1]).tolist() for v in (centre, spread))
        return cls(columns=list(table.columns), centre=centres, spread=spreads)

    @classmethod
    def findings(cls, table: pd.DataFrame) -> dict[str, list[str]]:
        """Name the constant columns."""
        alike = table.loc[:, np.ptp(numbers(table.iloc[:100]), axis=0) == 0]
        return {CONSTANT: alike.columns[np.ptp(numbers(alike), axis=0) == 0].tolist()}

    def encode(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Return by how many deviations each number differs from its mean."""
        values = numbers(table[self.columns])
        with np.errstate(over="ignore"):
            values -= self.centre
            values /= self.spread
        values[np.isnan(values)] = 0
        return values.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=values)

    def unscaled(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Return the numbers as they are, or their components."""
        values = numbers(table[self.columns])
        np.copyto(values, self.centre, where=np.isnan(values))
        if self.components:
            return (values - self.centre) / self.spread @ np.transpose(self.components)
        return values

    def with_components(self, table: pd.DataFrame) -> Self:
        """Use principal components, if the numbers are nearly copies of each other, as a spectrum's are.

        Distances between such rows are all along a few directions, which hide the others.
        """
        if min(len(self.columns), len(table)) < 2 * _COMPONENTS:
            return self
        values = (self.unscaled(table.iloc[:5000]) - self.centre) / self.spread
        _, sizes, directions = np.linalg.svd(values, full_matrices=False)
        if np.square(sizes[_COMPONENTS // 2 :]).sum() >= 1e-3 * np.square(sizes).sum():
            return self
        kept = directions[:_COMPONENTS][sizes[:_COMPONENTS] > 1e-7 * sizes[0]]
        return self.model_validate(self.model_dump() | {"components": kept.tolist()})

    @cached_property
    def inputs(self) -> list[Input]:
        """The columns, or their components."""
        return [Input("a component") for _ in self.components] or [*map(Input, self.columns)]


class Gaps(Encoder):
    """A further input for each column that is often missing, which is 1 where it is."""

    kind, rank = "gaps", 3

    def encode(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        """Mark the missing values."""
        cells = table[self.columns]
        return (cells.isna() | (cells == "")).to_numpy(bool)
