"""Parquet files and folders of them, whole or a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from boundlab.models.tabular.frames import from_arrow
from study.data.files import File
from study.data.limits import check_size
from study.errors import InputError

_BLOCK_CELLS = 2**21


def read_parquet(file: File) -> pd.DataFrame:
    """Return the whole table."""
    with _opened(file) as parquet:
        if isinstance(parquet, pq.ParquetFile):
            parts, read = [parquet.metadata], lambda: parquet.read(use_pandas_metadata=True)
        else:
            parts, read = [fragment.metadata for fragment in parquet.get_fragments()], parquet.to_table
        size = sum(part.row_group(n).total_byte_size for part in parts for n in range(part.num_row_groups))
        check_size(file, sum(part.num_rows for part in parts), parts[0].num_columns - 1, size)
        return from_arrow(read())


def parquet_names(file: File) -> list[str]:
    """Return the names of the columns, but not of a nameless index that pandas saved with them."""
    with _opened(file) as parquet:
        schema = parquet.schema_arrow if isinstance(parquet, pq.ParquetFile) else parquet.schema
        return [name for name in schema.names if not name.startswith("__index_level_")]


def parquet_blocks(file: File, names: list[str]) -> Iterator[pd.DataFrame]:
    """Yield these columns, in this order, with the rows numbered from 1."""
    with _opened(file) as parquet:
        done, distinct = 0, list(dict.fromkeys(names))
        batches = parquet.iter_batches if isinstance(parquet, pq.ParquetFile) else parquet.to_batches
        for batch in batches(batch_size=max(256, _BLOCK_CELLS // len(names)), columns=distinct):
            block = from_arrow(pa.Table.from_batches([batch]).replace_schema_metadata(), exact=True)
            yield block[names].set_axis(range(done + 1, done + len(block) + 1))
            done += len(block)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    try:
        if file.path.is_dir():
            import pyarrow.dataset

            yield pyarrow.dataset.dataset(file.path, format="parquet", partitioning="hive")
            return
        with file.binary() as stream:
            yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not a whole Parquet file. Save or download it again.") from None
