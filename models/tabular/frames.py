"""A DataFrame of pandas or polars, or an Arrow table, as the pandas one that all else takes."""

from typing import Any

import pandas as pd
import pyarrow as pa

from boundlab.models.errors import InputError


def is_frame(value: Any) -> bool:
    """Say whether a value is a table with named columns."""
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def as_frame(value: Any) -> pd.DataFrame:
    """Return any such table in pandas."""
    return value if isinstance(value, pd.DataFrame) else from_arrow(pa.table(value), "the table")


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """Make an index that has a name the first column, since it may be an input. Any other is dropped."""
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    return (table.reset_index(named) if named else table).reset_index(drop=True)


def from_arrow(content: pa.Table, source: object, *, exact: bool = False) -> pd.DataFrame:
    """Convert a table. With `exact`, whole numbers keep all their digits even in a column that has a gap."""
    content.validate(full=True)  # damaged text would otherwise fail wherever it is first used
    for place, kind in enumerate(content.schema.types):
        if getattr(kind, "storage_type", kind) == pa.binary(16):  # a UUID
            cells = [cell and getattr(cell, "bytes", cell).hex() for cell in content[place].to_pylist()]
            content = content.set_column(place, content.column_names[place], pa.array(cells, pa.string()))
    table = content.to_pandas(integer_object_nulls=exact)
    for position, (name, kind) in enumerate(table.dtypes.items()):
        if kind.kind == "m":
            table.isetitem(position, table.iloc[:, position].dt.total_seconds())
        elif pd.api.types.is_object_dtype(kind):
            holds = pd.api.types.infer_dtype(column := table.iloc[:, position])
            if holds in ("decimal", "boolean", "floating") or (holds == "integer" and not exact):
                table.isetitem(position, column.astype("float64"))
            elif holds in ("mixed", "bytes"):
                raise InputError(
                    f"{source}: column {name!r} holds lists or bytes. Give each number its own column, or "
                    "leave it out with --drop."
                )
    return table
