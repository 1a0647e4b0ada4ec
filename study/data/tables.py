"""Reading a whole table from a file in any of the formats, or from memory, and typing it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from boundlab.models.errors import InputError, LayoutError, find_column, listed
from boundlab.models.tabular.frames import as_frame, is_frame, is_records, with_columns, with_index
from boundlab.models.tabular.pictures import PictureReader
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.schema import Schema
from study.data.files import File
from study.data.formats.arrays import Shape, read_arrays
from study.data.formats.delimited import delimited_sheets
from study.data.formats.json_lines import read_json_lines
from study.data.formats.parquet import read_parquet
from study.data.formats.weka import read_arff
from study.data.formats.workbook import workbook_sheets
from study.data.layout import table_in
from study.data.options import FileOptions
from study.data.photos import read_photos


@dataclass(frozen=True)
class Contents:
    """A table as its source holds it, and what else the source says.

    Attributes:
        notes: What was assumed.
        warnings: Which rows were left out.
        where, cells, usual_mark, pictures: As `Schema` has them.
        index: The columns that a Parquet file held as its index.
        target: Once it is typed, the target's place among all columns, and its cells as they were written.
        once_text: Once it is typed, as `Schema` has it.
    """

    table: pd.DataFrame
    where: str = "data row"
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cells: bool = False
    usual_mark: str = "."
    image_shape: Shape | None = None
    test_rows: int | None = None
    index: list[str] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    target: tuple[int, pd.Series] | None = None
    once_text: dict[str, pd.Series] = field(default_factory=dict)
    pictures: PictureReader | None = field(default_factory=PictureReader)

    @classmethod
    def of_frame(cls, frame: Any, where: str = "data row") -> Self:
        """Take a DataFrame of pandas or polars, an Arrow table, or records."""
        if not (is_frame(frame) or is_records(frame)):
            raise InputError(f"data is a {type(frame).__name__}. Give a DataFrame, a name or a path.")
        table = with_index(given := as_frame(frame))
        index = [str(name) for name in table.columns[: table.shape[1] - given.shape[1]]]
        return cls(table.set_axis(pd.RangeIndex(1, len(table) + 1)), where, index=index)

    @classmethod
    def of_file(
        cls,
        path: Path,
        options: FileOptions,
        target: str | None = None,
        image_shape: Shape | None = None,
        needs: Collection[str] | None = None,
    ) -> Self:
        """Read a file. `image_shape` tells where an array's channels are, and `Schema` explains `needs`."""
        file = File(path, options)
        contents = partial(cls, pictures=file.pictures)
        if file.format == "images":
            photos = read_photos(file.path)
            return contents(photos.table, f"{file}, image", photos.notes, test_rows=photos.test_rows)
        if file.format == "npz":
            arrays = read_arrays(file, image_shape)
            table = pd.concat([arrays.inputs, arrays.labels], axis=1)
            return contents(table, image_shape=arrays.image_shape, test_rows=arrays.test_rows)
        if file.format in ("parquet", "arff"):
            table = read_parquet(file, needs) if file.format == "parquet" else read_arff(file)
            found = cls.of_frame(table, f"{file}, data row")
            return replace(found, notes=[*file.notes.values()], pictures=file.pictures)
        if file.format == "jsonl":
            return contents(read_json_lines(file), f"{file}, line", [*file.notes.values()])
        if not (sheets := workbook_sheets(file) if file.format == "xlsx" else delimited_sheets(file)):
            raise InputError(f"{file} has no rows of data. Check that it is the right file.")
        sheet = sheets[0]
        if file.format == "xlsx" and len(sheets) > 1:
            file.notes["sheet"] = (
                f"Read {sheet.source}, which is the fullest of its {len(sheets)} sheets. --sheet names "
                "another."
            )
        table, notes, warnings = table_in(sheet, options, 0 if file.format == "xlsx" else file.lines, target)
        notes = [*file.notes.values(), *notes]
        return contents(table, f"{sheet.source}, line", notes, warnings, True, sheet.usual_mark)

    def typed(
        self,
        source: str,
        options: FileOptions,
        target: str | None = None,
        *,
        classes: bool = True,
        needs: Collection[str] | None = None,
        labelled: bool = True,
    ) -> Self:
        """Drop the columns that the user does not want, find the target, and type the columns."""
        written = [str(name).strip() for name in self.table.columns]
        table = self.table.set_axis(names := _distinct(written), axis=1)

        def find(column: str, option: str) -> str:
            try:
                return find_column(source, names, column, option)
            except LayoutError as error:
                below = table.iloc[:3].astype("str").isin([column]).any(axis=1)
                if not (self.cells and below.any()):
                    raise
                raise LayoutError(
                    f"{error} If the header is line {below.idxmax()}, give --header {below.idxmax()}."
                ) from None

        needed = [find(column, "input") for column in needs or ()]
        dropped = list(dict.fromkeys(find(column, "--drop") for column in options.drop))
        types = {find(column, "--type"): kind for column, kind in options.types.items()}
        kept = [column for column in names if column not in dropped]
        if len(kept) < 1 + labelled or table.empty:
            raise InputError(
                f"{source} has {len(table)} rows and {len(kept)} columns. It needs rows of data, with at "
                "least one column of inputs and one for the target, between commas, semicolons or tabs."
            )
        target = None if not labelled else kept[-1] if target is None else find(target, "--target")
        if target in dropped:
            raise InputError(f"--drop names the target, {target!r}. Drop another column, or change --target.")
        needed += [target] if target is not None else []
        twice = {name for name, new in zip(written, names, strict=True) if name != new}
        if twice := twice if needs is None else twice & {*needed, *types}:
            raise InputError(f"{source} has two columns called {min(twice)!r}. Rename one of them.")
        table, labels = table.drop(columns=dropped), target if classes else None
        must = None if needs is None else needed
        schema = Schema(
            self.where, self.cells, types, options.mark, self.usual_mark, labels, must, self.pictures
        )
        values, reading = schema.apply(table)
        unread = self.pictures.warnings() if self.pictures else []
        return replace(
            self,
            table=values,
            notes=[
                *self.notes,
                *([f"Left out by --drop: {listed(dropped)}."] if dropped else []),
                *(note for note in schema.notes if note not in unread),
            ],
            warnings=[*self.warnings, *unread],
            reading=replace(reading, layout=[column for column in names if dropped and column != target]),
            target=None
            if target is None
            else (names.index(target), (table if self.cells else values)[target]),
            once_text=schema.once_text,
        )

    def as_first_released(self) -> Self:
        """Return the typed table without the numbers and the index that later releases learnt to read."""
        target = self.target and self.target[1].name
        index = [name for name in self.index if name != target]
        return replace(
            self, table=with_columns(self.table, self.once_text).drop(columns=index, errors="ignore")
        )


def as_parquet(frame: Any) -> bytes:
    """Save a table that is in memory. Columns of mixed objects become text."""
    table = Contents.of_frame(frame).table.rename(columns=str).infer_objects().reset_index(drop=True)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(f"the DataFrame has two columns called {twice[0]!r}. Rename one.")
    mixed = [name for name, column in table.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
    return table.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)


def _distinct(names: list[str]) -> list[str]:
    """Give each repeat of a name its column's number."""
    first = {name: place for place, name in reversed(list(enumerate(names)))}
    return [
        name if first[name] == place else f"{name} (column {place + 1})" for place, name in enumerate(names)
    ]
