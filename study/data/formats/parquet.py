"""Parquet files and folders of them, whole or a block at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from boundlab.models.errors import InputError
from boundlab.models.tabular.frames import from_arrow
from study.data.files import File
from study.data.limits import check_size

_BLOCK_CELLS = 2**21
_BLOCK_IMAGES = 32


def read_parquet(file: File, needs: Collection[str] | None = None) -> pd.DataFrame:
    """Return the whole table. The images that it `needs`, by default all, are never in memory together."""
    with _opened(file) as parquet:
        schema, is_one = _schema(parquet), isinstance(parquet, pq.ParquetFile)
        parts = [parquet.metadata] if is_one else [fragment.metadata for fragment in parquet.get_fragments()]
        images = [name for name in _images(schema) if name not in file.options.drop]
        images = [name for name in images if needs is None or name in (*needs, *file.options.types)]
        chunks = (part.row_group(n) for part in parts for n in range(part.num_row_groups))
        size = sum(_size(chunk, images) for chunk in chunks)
        check_size(file, sum(part.num_rows for part in parts), parts[0].num_columns - 1, size)
        others = [name for name in schema.names if name not in images] if images else None
        table = from_arrow(
            parquet.read(others, use_pandas_metadata=True) if is_one else parquet.to_table(others)
        )
    for name in images:
        cells = [cell for block in parquet_blocks(file, [name]) for cell in file.pictures.read(block[name])]
        table.insert(schema.names.index(name), name, pd.Series(cells, table.index, object))
    return table


def parquet_names(file: File) -> list[str]:
    """Return the names of the columns, but not of a nameless index that pandas saved with them."""
    with _opened(file) as parquet:
        return [name for name in _schema(parquet).names if not name.startswith("__index_level_")]


def parquet_blocks(file: File, names: list[str]) -> Iterator[pd.DataFrame]:
    """Yield these columns, in this order, with the rows numbered from 1."""
    with _opened(file) as parquet:
        done, distinct = 0, list(dict.fromkeys(names))
        batches = parquet.iter_batches if isinstance(parquet, pq.ParquetFile) else parquet.to_batches
        rows = (
            _BLOCK_IMAGES if {*_images(_schema(parquet))} & {*names} else max(256, _BLOCK_CELLS // len(names))
        )
        for batch in batches(batch_size=rows, columns=distinct):
            block = from_arrow(pa.Table.from_batches([batch]).replace_schema_metadata(), exact=True)
            yield block[names].set_axis(range(done + 1, done + len(block) + 1))
            done += len(block)


def _schema(parquet: Any) -> pa.Schema:
    return parquet.schema_arrow if isinstance(parquet, pq.ParquetFile) else parquet.schema


def _images(schema: pa.Schema) -> list[str]:
    """Name the columns that hold files as Hugging Face does."""
    nested = (each for each in schema if pa.types.is_struct(each.type))
    return [each.name for each in nested if {part.name for part in each.type} == {"bytes", "path"}]


def _size(chunk: Any, streamed: list[str]) -> int:
    """Return the bytes that a group of rows takes in memory."""
    columns = map(chunk.column, range(chunk.num_columns if streamed else 0))
    files = (c.total_uncompressed_size for c in columns if c.path_in_schema.rpartition(".")[0] in streamed)
    return chunk.total_byte_size - sum(files)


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
