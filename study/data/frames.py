"""A table that is already in memory, as the file that would hold it."""

from typing import Any

import pandas as pd

from boundlab.models.tabular.frames import as_frame, is_frame, with_index
from study.errors import InputError


def as_parquet(frame: Any) -> bytes:
    """Save a DataFrame of pandas or polars, or an Arrow table. Columns of mixed objects become text."""
    if not is_frame(frame):
        raise InputError(f"data is a {type(frame).__name__}. Give a DataFrame, a name or a path.")
    frame = with_index(as_frame(frame)).rename(columns=str).infer_objects()
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"the DataFrame has two columns called {twice[0]!r}. Rename one.")
    mixed = [n for n, c in frame.items() if pd.api.types.infer_dtype(c).startswith("mixed")]
    return frame.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
