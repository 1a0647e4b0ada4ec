"""A regression bundle's model, as `boundlab.load` returns it."""

import warnings
from functools import cache
from typing import Any

import pandas as pd

from boundlab.bounds.coverage import interval
from boundlab.models.bundle import Bundle
from boundlab.models.gp.methods import far_outside
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.gp.rows import Floats
from boundlab.models.tabular.new_rows import typed_rows


def prediction_table(means: Floats, deviations: Floats, factor: float | None) -> pd.DataFrame:
    """Lay predictions out, with the ends of their intervals where a coverage has set the `factor`."""
    table = pd.DataFrame({"prediction": means, "std": deviations})
    if factor is not None:
        table["lower"], table["upper"] = interval(means, factor * deviations)
    return table


class Regressor:
    """A Gaussian process, with the preprocessing of its table."""

    def __init__(self, bundle: Bundle) -> None:
        self.summary_, (self.preprocessing, saved) = bundle.summary, SavedGP.in_bundle(bundle)
        self.bundle = bundle
        self._model = cache(saved.predictor)  # late, so that bad rows are refused first

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return each row's mean and, if asked, its standard deviation with the noise."""
        means, deviations = self.predict_table(X)[["prediction", "std"]].to_numpy().T
        return (means, deviations) if return_std else means

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `prediction` and `std`, and `lower` and `upper` where a coverage is promised."""
        found, far = self.answer(typed_rows(X, self.preprocessing))
        if far:
            warnings.warn(far_outside(far, len(found)), stacklevel=2)
        return found

    def answer(self, table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
        """Return that for rows that are already typed, and how many lie far outside the training rows."""
        model, rows = self._model(), self.preprocessing.unscaled(table)
        found = prediction_table(*model.predict(rows), self.summary_.get("interval_factor"))
        return found, model.rows_far_outside(rows)
