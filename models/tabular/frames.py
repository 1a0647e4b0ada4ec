"""A table in memory, of pandas, polars or Arrow or as records, as the pandas one that all else takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from boundlab.models.errors import InputError


def is_frame(value: Any) -> bool:
    """Say whether a value is a table with named columns."""
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def is_records(value: Any) -> bool:
    """Say whether a value is a dict of columns, one row as a dict, or a list of such rows."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Mapping) or (
        isinstance(first, pd.Series) and first.index.inferred_type == "string"
    )


def as_frame(value: Any) -> pd.DataFrame:
    """Return any such table in pandas. Records keep each cell as it is, whatever the other rows hold."""
    if isinstance(value, pd.DataFrame):
        return value
    if not is_records(value):
        return from_arrow(pa.table(value))
    if isinstance(value, list | tuple):
        return pd.DataFrame([*map(dict, value)], dtype=object)
    cells = {name: each[()] if isinstance(each, np.ndarray) else each for name, each in value.items()}
    try:
        return pd.DataFrame(
            cells if any(map(pd.api.types.is_list_like, cells.values())) else [cells], dtype=object
        )
    except ValueError as error:
        raise InputError(f"the columns of X make no table: {error}.") from None


def with_columns(table: pd.DataFrame, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Return the table with some of its columns replaced, which `assign` is slow to do for many."""
    if not columns:
        return table
    return pd.concat([table.drop(columns=list(columns)), pd.DataFrame(columns)], axis=1)[table.columns]


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """Make an index that has a name the first column, since it may be an input. Any other is dropped."""
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    return (table.reset_index(named) if named else table).reset_index(drop=True)


def from_arrow(content: pa.Table, *, exact: bool = False) -> pd.DataFrame:
    """Convert a table. With `exact`, whole numbers keep all their digits even in a column that has a gap."""
    content.validate(full=True)  # damaged text would otherwise fail wherever it is first used
    for place, kind in enumerate(content.schema.types):
        if getattr(kind, "storage_type", kind) == pa.binary(16):  # a UUID
            cells = [cell and getattr(cell, "bytes", cell).hex() for cell in content[place].to_pylist()]
            content = content.set_column(place, content.column_names[place], pa.array(cells, pa.string()))
    table = content.to_pandas(integer_object_nulls=exact)
    for position, kind in enumerate(table.dtypes):
        if kind.kind == "m":
            table.isetitem(position, table.iloc[:, position].dt.total_seconds())
        elif pd.api.types.is_object_dtype(kind):
            holds = pd.api.types.infer_dtype(column := table.iloc[:, position])
            if holds in ("decimal", "boolean", "floating") or (holds == "integer" and not exact):
                table.isetitem(position, column.astype("float64"))
    return table
