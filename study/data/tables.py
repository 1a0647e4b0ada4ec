"""Reading a table from a Parquet or delimited text file."""

import gzip
import io
import zlib
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa

from study.data.delimited import parse_delimited
from study.errors import InputError

_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".arff", ".json", ".npz")
SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt", ".gz", *_UNSUPPORTED)
"""A source that ends in one of these is a file, not a name."""


def read_table(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, with unique text for column names, and notes on what was assumed."""
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read {path}: {reason}. Check the path, and that the file is whole."
        ) from None
    if content.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        table, notes = _parse_parquet(content, path), list[str]()
    elif content.startswith(b"PK\x03\x04") or path.name.lower().removesuffix(".gz").endswith(_UNSUPPORTED):
        raise InputError(f"{path} is not Parquet, CSV or TSV. Save it in one of those formats.")
    else:
        table, notes = parse_delimited(_decode(content, path), str(path))
    table.columns = [str(name).strip() for name in table.columns]
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]!r}. Rename one of them.")
    return table, notes


def _parse_parquet(content: bytes, path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(io.BytesIO(content))
    except (pa.ArrowException, OSError, ValueError):
        raise InputError(f"{path} is not a whole Parquet file. Save or download it again.") from None
    for position, (name, column) in enumerate(table.items()):
        if column.dtype != object:
            continue
        kind = pd.api.types.infer_dtype(column)
        if kind in ("decimal", "boolean", "integer", "floating"):
            table.isetitem(position, column.astype("float64"))
        elif kind in ("mixed", "bytes"):
            raise InputError(
                f"{path}: column {name!r} holds lists or bytes. Give each number its own column."
            )
    return table


def _decode(content: bytes, path: Path) -> str:
    head = content[:200]
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        encodings = ["utf-16"]
    elif b"\0" in head:
        encodings = ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
    else:
        encodings = ["utf-8-sig", "cp1252", "latin-1"]
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.removesuffix("\x1a")  # the end-of-file mark of some DOS programs
    raise InputError(f"{path} is not text. Save it as Parquet, CSV or TSV.")
