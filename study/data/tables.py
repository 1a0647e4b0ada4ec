"""Reading a whole table from a file in any of the formats."""

from collections import Counter
from pathlib import Path

import pandas as pd

from study.data.contents import Contents
from study.data.dates import type_dates
from study.data.files import File
from study.data.formats.arrays import Shape, read_arrays
from study.data.formats.delimited import delimited_sheets
from study.data.formats.parquet import read_parquet
from study.data.formats.weka import read_arff
from study.data.formats.workbook import workbook_sheets
from study.data.layout import table_in
from study.errors import InputError


def read_contents(path: Path, image_shape: Shape | None = None) -> Contents:
    """Read the file. A stated `image_shape` tells where an array's channels are."""
    file = File(path)
    if file.format == "npz":
        arrays = read_arrays(file, image_shape)
        table = pd.concat([arrays.inputs, arrays.labels], axis=1)
        return Contents(table, image_shape=arrays.image_shape, test_rows=arrays.test_rows)
    row = "line"
    if file.format in ("parquet", "arff"):
        contents, row = (
            Contents(read_parquet(file) if file.format == "parquet" else read_arff(file)),
            "data row",
        )
        contents.table.index = pd.RangeIndex(1, len(contents.table) + 1)
    elif file.format == "xlsx":
        if not (sheets := workbook_sheets(file)):
            raise InputError(f"{path} has no rows of data. Check that it is the right file.")
        contents = table_in(sheets[0])
        if len(sheets) > 1:
            contents.notes.insert(
                0, f"Read {sheets[0].source}, which is the fullest of its {len(sheets)} sheets."
            )
    else:
        contents = table_in(delimited_sheets(file)[0], file.lines)
    table = contents.table
    table.columns = [str(name).strip() for name in table.columns]
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]!r}. Rename one of them.")
    notes, contents.date_orders = type_dates(table, str(path), row)
    contents.notes += notes
    table.index = pd.RangeIndex(len(table))
    return contents
