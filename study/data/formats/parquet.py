"""Parquet files, whole or a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from study.data.files import File
from study.data.limits import check_size
from study.errors import InputError

_BLOCK_CELLS = 2**21


def read_parquet(file: File) -> pd.DataFrame:
    """Return the whole table."""
    with _opened(file) as parquet:
        check_size(file, parquet.metadata.num_rows, parquet.metadata.num_columns - 1)
        return _frame(parquet.read(use_pandas_metadata=True), file)


def parquet_names(file: File) -> list[str]:
    """Return the names of the columns, but not of an index that pandas saved with them."""
    with _opened(file) as parquet:
        schema = parquet.schema_arrow
        return [name for name in schema.names if not name.startswith("__index_level_")]


def parquet_blocks(file: File, names: list[str]) -> Iterator[pd.DataFrame]:
    """Yield these columns, in this order, with the rows numbered from 1."""
    with _opened(file) as parquet:
        done = 0
        for batch in parquet.iter_batches(max(256, _BLOCK_CELLS // len(names)), columns=names):
            block = _frame(
                pa.Table.from_batches([batch]).select(names).replace_schema_metadata(), file, exact=True
            )
            yield block.set_axis(range(done + 1, done + len(block) + 1))
            done += len(block)


@contextmanager
def _opened(file: File) -> Iterator[pq.ParquetFile]:
    with file.binary() as stream:
        try:
            yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError):
            raise InputError(f"{file} is not a whole Parquet file. Save or download it again.") from None


def _frame(content: pa.Table, file: File, *, exact: bool = False) -> pd.DataFrame:
    """With `exact`, whole numbers keep all their digits even in a block that has a gap."""
    content.validate(full=True)  # damaged text would otherwise fail wherever it is first used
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
                    f"{file}: column {name!r} holds lists or bytes. Give each number its own column."
                )
    return table
