"""Reading a whole table from a file in any of the formats."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from study.data.arrays import Shape, read_arrays
from study.data.dates import type_dates
from study.data.delimited import delimited_sheets
from study.data.files import File
from study.data.layout import table_in
from study.data.parquet import read_parquet
from study.data.weka import read_arff
from study.data.workbook import workbook_sheets
from study.errors import InputError


@dataclass(frozen=True)
class Contents:
    """A file's table, notes on what was assumed, and what the file itself says of images and a test set."""

    table: pd.DataFrame
    notes: list[str]
    image_shape: Shape | None = None
    test_rows: int | None = None


def read_table(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, with unique text for column names, and notes on what was assumed."""
    contents = read_contents(path)
    return contents.table, contents.notes


def read_contents(path: Path, image_shape: Shape | None = None) -> Contents:
    """Read the file. A stated `image_shape` tells where an array's channels are."""
    file = File(path)
    if file.format == "npz":
        arrays = read_arrays(file, image_shape)
        table = pd.concat([arrays.inputs, arrays.labels], axis=1)
        return Contents(table, [], arrays.image_shape, arrays.test_rows)
    if file.format in ("parquet", "arff"):
        table, notes = read_parquet(file) if file.format == "parquet" else read_arff(file), list[str]()
        table.index, row = pd.RangeIndex(1, len(table) + 1), "data row"
    elif file.format == "xlsx":
        if not (sheets := workbook_sheets(file)):
            raise InputError(f"{path} has no rows of data. Check that it is the right file.")
        (table, notes), row = table_in(sheets[0]), "line"
        if len(sheets) > 1:
            notes.insert(0, f"Read {sheets[0].source}, which is the fullest of its {len(sheets)} sheets.")
    else:
        (table, notes), row = table_in(delimited_sheets(file)[0], file.lines), "line"
    table.columns = [str(name).strip() for name in table.columns]
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]!r}. Rename one of them.")
    notes += type_dates(table, str(path), row)
    return Contents(table.reset_index(drop=True), notes)
