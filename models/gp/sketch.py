"""The few numbers from which a result draws its fit."""

import math
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.rows import Floats, RegressionRows
from boundlab.models.tabular.preprocessing import Preprocessing

_POINTS = 150


def lone_input(table: pd.DataFrame, target: pd.Series, encoding: Preprocessing) -> pd.DataFrame | None:
    """If the only input is a number or a date, return a sample of it, in order and indexed by the target."""
    column = table.iloc[:, 0]
    is_number = column.dtype.kind in "iuf" and column.name in encoding.numbers.columns
    if table.shape[1] > 1 or not (is_number or column.dtype.kind == "M") or column.nunique() < 2:
        return None
    both = table.reset_index(drop=True).set_index(target.to_numpy(float)).dropna().sort_values(column.name)
    return both.iloc[_spread(len(both))]


def sketch(
    model: GaussianProcess, rows: RegressionRows, lone: pd.DataFrame | None, factor: float | None
) -> dict[str, Any]:
    """Set true values `y` against a lone input, with the fit's curves, or else against their predictions."""
    if lone is None:
        x, y = (held := rows.test or rows.calibration) or rows.train
        shown = _spread(len(y))
        means = model.predict(x[shown], with_std=False)[0]
        return {"input": None, "held_out": bool(held), "x": _short(means), "y": _short(y[shown])}
    column, name = lone.iloc[:, 0], str(lone.columns[0])
    grid = column.iloc[[0, -1]].quantile(np.linspace(0, 1, _POINTS)).reset_index(drop=True)
    means, deviations = model.predict(rows.preprocessing.unscaled(grid.to_frame()))
    if column.dtype.kind == "M":
        name = f"{name}, in days from {column.iloc[0]:%Y-%m-%d}"
        column = (column - column.iloc[0]) / pd.Timedelta(days=1)
    reach = (factor or 1.96) * deviations
    series = {"x": column.to_numpy(float), "y": lone.index.to_numpy(float)}
    series |= {"mean": means, "lower": means - reach, "upper": means + reach}
    return {"input": name} | {key: _short(values) for key, values in series.items()}


def _spread(rows: int) -> Any:
    return np.linspace(0, rows - 1, min(rows, _POINTS)).round().astype(int)


def _short(values: Floats) -> list[float]:
    """Round to what a picture can show."""
    places = 3 - math.floor(math.log10(np.ptp(values) or np.abs(values).max() or 1))
    return [round(value, places) for value in values.tolist()]
