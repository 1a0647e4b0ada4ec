"""What a scikit-learn estimator is given, as a table and a seed."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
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


def seed_of(random_state: Any) -> int:
    """Return a whole number as it is, or draw one."""
    is_seed = isinstance(random_state, Integral)
    return int(random_state if is_seed else check_random_state(random_state).randint(2**31))
