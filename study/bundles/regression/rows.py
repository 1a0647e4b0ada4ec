"""A data set, split at random and turned into numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boundlab.models.streams import stream_seed
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.dataset import Dataset

Table = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class RegressionCut:
    """Which rows train and which test. It depends on these numbers alone, so every method sees the same rows.

    `standard_test` is the number of rows at the table's end that are its own test set. The
    `n_calibration` rows set the width of the intervals, and nothing else sees them.
    """

    rows: int
    seed: int
    n_train: int
    n_test: int
    standard_test: int = 0
    n_calibration: int = 0

    def __post_init__(self) -> None:
        taken = self.n_train + self.n_calibration + (self.standard_test or self.n_test)
        if min(self.n_train, self.n_test, self.standard_test, self.n_calibration) < 0 or taken > self.rows:
            raise ValueError("the training and test rows overlap")

    @property
    def train(self) -> NDArray[np.int64]:
        """The positions of the training rows."""
        return self._order[self._order < self.rows - self.standard_test][: self.n_train]

    @property
    def calibration(self) -> NDArray[np.int64]:
        """The positions of the calibration rows."""
        return self._order[self._order < self.rows - self.standard_test][self.n_train :][: self.n_calibration]

    @property
    def test(self) -> NDArray[np.int64]:
        """The positions of the test rows."""
        order = self._order[::-1]
        return (order[order >= self.rows - self.standard_test] if self.standard_test else order)[
            : self.n_test
        ]

    @cached_property
    def _order(self) -> NDArray[np.int64]:
        return np.random.default_rng(stream_seed(self.seed, "regression rows")).permutation(self.rows)


@dataclass(frozen=True)
class RegressionRows:
    """Inputs and target of each part. `test` is None where there are no test rows."""

    train: Table
    test: Table | None
    preprocessing: Preprocessing
    calibration: Table | None = None

    @classmethod
    def cut(cls, dataset: Dataset, cut: RegressionCut, preprocessing: Preprocessing | None = None) -> Self:
        """Encode both parts as the training rows decide, unless a stored model has decided already."""
        # Marks for missing values change no stored run, since the first release refused such a table.
        fitted = preprocessing or Preprocessing.fit(dataset.inputs.iloc[cut.train], reading=dataset.reading)

        def part(positions: NDArray[np.int64]) -> Table:
            x = np.ascontiguousarray(fitted.unscaled(dataset.inputs.iloc[positions]))
            return x, dataset.target.iloc[positions].astype("float64").to_numpy(copy=True)

        return cls(
            part(cut.train),
            part(cut.test) if cut.n_test else None,
            fitted,
            part(cut.calibration) if cut.n_calibration else None,
        )
