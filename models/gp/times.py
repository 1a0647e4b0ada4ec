"""Columns of dates and durations as seconds, whatever their unit."""

from typing import Any

import numpy as np
import pandas as pd

Times = dict[int, tuple[str, int]]
"""By a column's position: what it holds, and the whole second from which it is counted."""

_KINDS = {"M": "dates", "m": "durations"}


def in_seconds(X: Any, fitted: Times | None) -> tuple[Any, Times]:
    """Return X with its times as numbers, and which columns those are. They must be the `fitted` ones."""
    table = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if table.ndim != 2:  # scikit-learn says what is wrong.
        return X, {}
    frame, times = pd.DataFrame(table, copy=False).copy(deep=False), {}
    for position, (name, column) in enumerate(list(frame.items())):
        if column.dtype.kind == "O":  # Objects and categories may be times too.
            column = column.astype(object).infer_objects()
        kind = _KINDS.get(column.dtype.kind, "numbers")
        if kind == "dates" and getattr(column.dt, "tz", None) is not None:
            kind, column = "dates with a time zone", column.dt.tz_convert("UTC").dt.tz_localize(None)
        expected, origin = (kind, None) if fitted is None else fitted.get(position, ("numbers", 0))
        if kind != expected:
            raise ValueError(
                f"column {name!r} of X holds {kind}, but the model was fitted to {expected} there"
            )
        if kind != "numbers":
            if column.isna().any():
                raise ValueError(f"column {name!r} of X contains NaT: drop those rows, or fill them in")
            ticks = column.to_numpy()
            whole = ticks.astype(f"{ticks.dtype.kind}8[s]")
            seconds = whole.astype(np.int64)
            origin = int(seconds[0]) if origin is None else origin  # Seconds since 1970 have no room for ns.
            frame.isetitem(position, seconds - origin + (ticks - whole) / np.timedelta64(1, "s"))
            times[position] = kind, origin
    return (X if not times else frame if table is X and hasattr(X, "columns") else frame.to_numpy()), times
