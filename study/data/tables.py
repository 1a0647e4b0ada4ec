"""Reading a whole table from a file in any of the formats, and typing it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from boundlab.models.errors import find_column, listed
from boundlab.models.tabular.schema import Schema
from study.data.contents import Contents
from study.data.files import File
from study.data.formats.arrays import Shape, read_arrays
from study.data.formats.delimited import delimited_sheets
from study.data.formats.parquet import read_parquet
from study.data.formats.weka import read_arff
from study.data.formats.workbook import workbook_sheets
from study.data.layout import table_in
from study.data.options import FileOptions
from study.errors import InputError


def read_contents(
    path: Path,
    image_shape: Shape | None = None,
    options: FileOptions | None = None,
    target: str | None = None,
    *,
    classes: bool = True,
    literal: bool = False,
    words: bool = False,
) -> Contents:
    """Read the file. `image_shape` tells where an array's channels are. `Schema` explains the flags."""
    file = File(path, options)
    check_options(file)
    contents = _untyped(file, image_shape, target, literal)
    contents.notes[:0] = file.notes.values()
    contents.table.columns = [str(name).strip() for name in contents.table.columns]
    if repeated := [name for name, count in Counter(contents.table.columns).items() if count > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]!r}. Rename one of them.")
    literal = literal or file.format == "arff"  # which declares its types
    return typed(contents, str(path), file.options, target, classes=classes, literal=literal, words=words)


def check_options(file: File) -> None:
    """Refuse an option that would have no effect on this kind of file."""
    formats = {"sheet": ["xlsx"], "header": ["xlsx", "delimited"], "lines": ["xlsx", "delimited"]}
    for name in file.options.stated:
        if file.format not in formats.get(name, [file.format]):
            raise InputError(f"--{name} has no bearing on {file}, which is {file.format}. Drop the option.")


def typed(
    contents: Contents, name: str, options: FileOptions, target: str | None, *, classes: bool, **flags: bool
) -> Contents:
    """Drop the columns that the user does not want, find the target, and type the columns."""
    table, names = contents.table, list(contents.table.columns)
    dropped = list(dict.fromkeys(find_column(name, names, column, "--drop") for column in options.drop))
    types = {find_column(name, names, column, "--type"): kind for column, kind in options.types.items()}
    kept = [column for column in names if column not in dropped]
    if len(kept) < 2 or table.empty:
        raise InputError(
            f"{name} has {len(table)} rows and {len(kept)} columns. It needs rows of data, with at least one "
            "column of inputs and one for the target."
        )
    target = kept[-1] if target is None else find_column(name, names, target, "--target")
    if target in dropped:
        raise InputError(f"--drop names the target, {target!r}. Drop another column, or change --target.")
    table, labels = table.drop(columns=dropped), target if classes else None
    schema = Schema(contents.where, contents.written, types, options.mark, contents.wary, labels, **flags)
    values, reading = schema.apply(table)
    notes = [
        *contents.notes,
        *([f"Left out by --drop: {listed(dropped)}."] if dropped else []),
        *schema.notes,
    ]
    return replace(
        contents,
        table=values.reset_index(drop=True),
        notes=notes,
        reading=replace(reading, layout=[column for column in names if dropped and column != target]),
        target=(names.index(target), table[target] if contents.written else values[target]),
    )


def _untyped(file: File, image_shape: Shape | None, target: str | None, literal: bool) -> Contents:
    if file.format == "npz":
        arrays = read_arrays(file, image_shape)
        table = pd.concat([arrays.inputs, arrays.labels], axis=1)
        return Contents(table, image_shape=arrays.image_shape, test_rows=arrays.test_rows)
    if file.format in ("parquet", "arff"):
        table = read_parquet(file, index=not literal) if file.format == "parquet" else read_arff(file)
        return Contents(table.set_axis(pd.RangeIndex(1, len(table) + 1)), where=f"{file}, data row")
    if file.format == "delimited":
        return table_in(delimited_sheets(file)[0], file.options, file.lines, target)
    if not (sheets := workbook_sheets(file)):
        raise InputError(f"{file} has no rows of data. Check that it is the right file.")
    if len(sheets) > 1:
        file.notes["sheet"] = (
            f"Read {sheets[0].source}, which is the fullest of its {len(sheets)} sheets. --sheet names "
            "another."
        )
    return table_in(sheets[0], file.options)
