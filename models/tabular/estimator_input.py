"""What a scikit-learn estimator is given, as a table and a seed."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from boundlab.models.tabular.frames import as_frame, is_frame
from boundlab.models.tabular.pictures import as_column


def named_table(estimator: Any, X: Any, *, reset: bool, **array_checks: Any) -> pd.DataFrame:
    """Return X with the names that the estimator is fitted to. An array's columns are x0, x1 and so on."""
    if is_frame(X):
        X = as_frame(X)
    elif (images := as_column(X)) is not None:
        X = images.to_frame("image")
    elif isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "mMO":
        timed = pd.DataFrame(X).infer_objects()
        X = timed if any(kind.kind in "mM" for kind in timed.dtypes) else X
    if isinstance(X, pd.DataFrame) and not X.empty:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        if np.isinf(X.select_dtypes("floating").to_numpy(np.float64, na_value=np.nan)).any():
            raise ValueError("Input X contains infinity. Put a number there, or NaN.")
    else:
        X = pd.DataFrame(validate_data(estimator, X, reset=reset, **array_checks), copy=False)
    names = getattr(estimator, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])])
    return X.set_axis(list(names), axis=1).reset_index(drop=True)


def named_target(estimator: Any, y: Any, rows: Any, *, classes: bool, least: int = 1) -> pd.Series:
    """Return a label or a quantity for each of the rows, of which there must be at `least` so many."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    values = column_or_1d(y, warn=True)
    check_consistent_length(rows, values)
    if pd.isna(values).any():
        raise ValueError("Input y contains NaN. Leave out the rows with no target.")
    if classes:
        check_classification_targets(values)
    else:
        values = check_array(values, ensure_2d=False, dtype=np.float64, input_name="y")
    if len(values) < least:
        raise ValueError(f"A certificate needs at least {least} rows, and n_samples = {len(values)}.")
    if classes and len(np.unique(values)) < 2:
        raise ValueError("y has only one class, so there is nothing to certify.")
    return pd.Series(values, name=str(getattr(y, "name", None) or "target"))


def seed_of(random_state: Any) -> int:
    """Return a whole number as it is, or draw one."""
    is_seed = isinstance(random_state, Integral)
    return int(random_state if is_seed else check_random_state(random_state).randint(2**31))
