"""What a fitted GP answers, as an estimator or as the model that `boundlab.load` finds in a bundle."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.utils import check_random_state

from boundlab.bounds.coverage import interval
from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.gp.methods import (
    MOST_JOINT_ROWS,
    MOST_STEPS,
    TOLERANCE,
    UNPROVED_BOUNDS,
    far_outside,
    too_wide,
)
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.rows import Floats
from boundlab.models.gp.settings import check_values
from boundlab.models.tabular.new_rows import typed_rows

_ENDS = ["mean_lower", "mean_upper", "std_lower", "std_upper"]


class Predictor(ABC):
    """Every deviation, covariance and sample includes the noise."""

    @property
    @abstractmethod
    def process_(self) -> GaussianProcess:
        """The fitted model, which takes rows that are already encoded."""

    @property
    @abstractmethod
    def _interval_factor(self) -> float | None: ...

    @abstractmethod
    def _encoded(self, X: Any) -> Floats: ...

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """Return the means and, if asked, their standard deviations or the covariance of up to 5,000 rows."""
        if return_std and return_cov:
            raise InputError("Ask for return_std or for return_cov, not both.")
        rows = self._rows(X, jointly=return_cov)
        means, deviations = self.process_.predict(rows, with_std=return_std)
        if return_cov:
            return means, self.process_.covariance(rows)
        return (means, deviations) if return_std else means

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draw the targets of up to 5,000 rows together. Each column is one draw."""
        check_values(n_samples=n_samples)
        random, rows = check_random_state(random_state), self._rows(X, jointly=True)
        return self.process_.sample(rows, n_samples, random)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `prediction` and `std`, and `lower` and `upper` where a coverage is promised."""
        return self._table_of(self._rows(X))

    def predict_bounds(
        self, X: Any, tolerance: float = TOLERANCE, *, max_steps: int = MOST_STEPS
    ) -> pd.DataFrame:
        """Return `mean_lower`, `mean_upper`, `std_lower` and `std_upper`, which hold the exact GP's values.

        Each bracket is refined until it is at most `tolerance` times `std_lower` wide. One that `max_steps`
        of conjugate gradients, or rounding, leave wider still holds, and gets a warning. They leave out what
        `predict` adds for an unseen category.
        """
        check_values(tolerance=tolerance, max_steps=max_steps)
        rows = self._rows(X)
        ends, widths = self.process_.bounds(rows, tolerance, max_steps)
        for caution in self.bracket_cautions(int((widths > tolerance).sum()), len(rows), tolerance):
            warnings.warn(caution, stacklevel=2)
        return pd.DataFrame(ends, columns=_ENDS)

    def bracket_cautions(self, wide: int, rows: int, tolerance: float = TOLERANCE) -> list[str]:
        """Say what a reader of the brackets on so many rows should know, if `wide` of them are too wide."""
        found = [too_wide(wide, rows, tolerance)] if wide else []
        return found if self.process_.problem.prior.is_proved else [*found, UNPROVED_BOUNDS]

    def _rows(self, X: Any, *, jointly: bool = False) -> Floats:
        rows = self._encoded(X)
        if jointly and len(rows) > MOST_JOINT_ROWS:
            raise InputError(
                f"A joint prediction takes at most {MOST_JOINT_ROWS:,} rows, and X has {len(rows):,}. "
                "Pass fewer, or use return_std."
            )
        if far := self.process_.rows_far_outside(rows):
            warnings.warn(far_outside(far, len(rows)), stacklevel=3)
        return rows

    def _table_of(self, rows: Floats) -> pd.DataFrame:
        means, deviations = self.process_.predict(rows)
        table = pd.DataFrame({"prediction": means, "std": deviations})
        if (factor := self._interval_factor) is not None:
            table["lower"], table["upper"] = interval(means, factor * deviations)
        return table


class Regressor(Predictor):
    """A Gaussian process, with the preprocessing of its table."""

    def __init__(self, bundle: Bundle) -> None:
        self.summary_, (self.preprocessing, self._saved) = bundle.summary, SavedGP.in_bundle(bundle)
        self.bundle = bundle

    @cached_property
    def process_(self) -> GaussianProcess:
        """It is built late, so that bad rows are refused first."""
        return self._saved.predictor()

    def answer(self, table: pd.DataFrame, *, bounds: bool = False) -> tuple[pd.DataFrame, int, int]:
        """Answer rows that are already typed. Count those far outside, and those whose `bounds` are wide."""
        rows, wide = self.preprocessing.unscaled(table), 0
        found = self._table_of(rows)
        if bounds:
            found[_ENDS], widths = self.process_.bounds(rows, TOLERANCE, MOST_STEPS)
            wide = int((widths > TOLERANCE).sum())
        return found, self.process_.rows_far_outside(rows), wide

    @property
    def _interval_factor(self) -> float | None:
        return self.summary_.get("interval_factor")

    def _encoded(self, X: Any) -> Floats:
        return self.preprocessing.unscaled(typed_rows(X, self.preprocessing))
