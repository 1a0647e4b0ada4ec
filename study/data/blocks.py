"""New rows for a fitted model, a block at a time, typed as the columns that it learnt from were."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from boundlab.models.errors import InputError, listed
from boundlab.models.tabular.columns import as_cells
from boundlab.models.tabular.new_rows import Typist
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.files import File
from study.data.formats.arrays import Shape, read_arrays
from study.data.formats.delimited import delimited_sheets
from study.data.formats.json_lines import read_json_lines
from study.data.formats.parquet import parquet_blocks, parquet_names
from study.data.formats.weka import read_arff
from study.data.formats.workbook import workbook_sheets
from study.data.matching import Matcher
from study.data.options import FileOptions
from study.data.photos import image_files, printable
from study.data.rows import filled, without_footer, without_header

FILE = "file"
"""The column that names each of a folder's images."""
KEPT = "\0"
"""Opens the name under which a block holds a column that is only passed on."""


@dataclass(frozen=True)
class _Opened:
    """`where` is what messages call the file and its rows. `blocks` reads the wanted columns anew."""

    where: str
    blocks: Callable[[], Iterable[pd.DataFrame]]
    usual_mark: str = "."


def read_blocks(
    path: Path,
    preprocessing: Preprocessing,
    *,
    rows: int = 4096,
    target_position: int | None = None,
    image_shape: Shape | None = None,
    options: FileOptions | None = None,
    keep: Sequence[str] = (),
    warn: Callable[[str], object] = lambda warning: None,
) -> Iterator[pd.DataFrame]:
    """Yield `preprocessing.columns` for each row of data, in order. All blocks but the last have `rows` rows.

    CSV, TSV and Parquet files are never held whole. A ragged line raises InputError when it is reached,
    and a file with no rows raises it too. `target_position` (`Dataset.target_position`) lets a file with no
    header still hold the target. The columns to `keep` come too, as text. At the end, `warn` hears of what
    was assumed, and of cells that were read as missing.
    """
    file, names = File(Path(path), options, whole=False), preprocessing.columns
    if needed := [name for name in file.options.drop if name in names]:
        raise InputError(f"the model needs the column {needed[0]!r}, so --drop cannot leave it out.")
    if file.format == "images":
        opened = _open_images(file, preprocessing, keep)
    else:
        opened = _open(file, Matcher(preprocessing, str(file), target_position, keep), image_shape)
    stated = file.options.types, file.options.mark
    typist = Typist(preprocessing, opened.where, *stated, opened.usual_mark, file.pictures)

    def inputs(block: pd.DataFrame) -> pd.DataFrame:
        return block.iloc[:, : len(names)].set_axis(names, axis=1)

    def again() -> Iterator[pd.DataFrame]:
        yield from map(inputs, opened.blocks())

    def typed() -> Iterator[pd.DataFrame]:
        others = again()  # a later row may settle a doubt, as it would in a table that is read whole
        for block in opened.blocks():
            done = typist.type(inputs(block), others)
            loose = [
                n for n in preprocessing.of_kind("category") if not isinstance(done.dtypes[n], pd.StringDtype)
            ]
            done = done.astype(dict.fromkeys(loose, object))  # so that joining blocks casts none
            yield done.assign(
                **{KEPT + n: as_cells(block.iloc[:, len(names) + p]) for p, n in enumerate(keep)}
            )
        file.pictures.check_any()

    count = 0
    for block in _evenly(typed(), rows):
        yield block.set_axis(range(count, count + len(block)))
        count += len(block)
    if not count:
        raise InputError(f"{file} has no rows of data. Check that it is the right file.")
    for warning in (*file.notes.values(), *typist.notes()):
        warn(warning)


def _open(file: File, matcher: Matcher, image_shape: Shape | None) -> _Opened:
    if file.format in ("delimited", "xlsx"):
        return _open_sheet(file, matcher)
    where = f"{file}, data row"
    if file.format == "parquet":
        names = parquet_names(file)
        needed = [names[place] for place in matcher.in_names(names)]
        return _Opened(where, lambda: parquet_blocks(file, needed))
    if file.format == "jsonl":
        records = read_json_lines(file)
        found = records.iloc[:, matcher.in_names(list(records.columns))]
        return _Opened(f"{file}, line", lambda: [found])
    if file.format == "arff":
        table = read_arff(file)
        places: list[int] | None = matcher.in_names(list(table.columns))
    else:
        table = read_arrays(file, image_shape, labelled=False).inputs
        if (places := matcher.by_position(table.shape[1], with_target=False)) is None:
            raise InputError(
                f"{file} has {table.shape[1]:,} numbers in each row, unlike the rows that the model learnt "
                "from. Save them in the same shape."
            )
    table = table.iloc[:, places].set_axis(range(1, len(table) + 1))
    return _Opened(where, lambda: [table])


def _open_images(file: File, preprocessing: Preprocessing, keep: Sequence[str]) -> _Opened:
    if len(needed := preprocessing.columns) > 1 or not preprocessing.of_kind("image"):
        raise InputError(f"{file} has only images, and the model needs a table of {listed(needed)}.")
    if others := [name for name in keep if name != FILE]:
        raise InputError(f"{file} has only images, and no column {others[0]!r}. Drop --keep.")
    files, notes = image_files(file.path) if file.path.is_dir() else ([], [])
    file.notes |= {note: note for note in notes}
    paths = [file.path / each for each in files] or [file.path]
    columns = [[path.absolute() for path in paths], *([printable(str(path)) for path in paths] for _ in keep)]
    table = pd.DataFrame(dict(enumerate(columns)), range(1, len(paths) + 1))
    return _Opened(f"{file}, image", lambda: (table.iloc[at : at + 256] for at in range(0, len(table), 256)))


def _open_sheet(file: File, matcher: Matcher) -> _Opened:
    sheets = workbook_sheets(file) if file.format == "xlsx" else delimited_sheets(file)
    sheet, layout, places = matcher.in_sheets(sheets, file.options)

    def note(text: str) -> None:
        file.notes[text] = text

    if file.format == "xlsx" and len(sheets) > 1:
        note(f"Read {sheet.source}. --sheet names another.")
    for text in (*sheet.notes, *layout.warnings):
        note(text)

    def blocks() -> Iterator[pd.DataFrame]:
        found = sheet.blocks(layout.body)
        for block in found if file.options.span or layout.body.width == 1 else without_footer(found, note):
            if len(blank := block.index[~filled(block)]) and layout.body.width > 1:
                file.notes.setdefault("blank", f"Empty rows, such as line {blank[0]}, get a prediction too.")
            yield (without_header(block, layout.header) if layout.header else block).iloc[:, places]

    return _Opened(f"{sheet.source}, line", blocks, sheet.usual_mark)


def _evenly(blocks: Iterable[pd.DataFrame], rows: int) -> Iterator[pd.DataFrame]:
    """Cut the blocks anew, so that a model's random draws do not depend on the file's format."""
    rest = None
    for block in blocks:
        joined = block if rest is None else pd.concat([rest, block])
        whole = len(joined) - len(joined) % rows
        yield from (joined.iloc[start : start + rows] for start in range(0, whole, rows))
        rest = joined.iloc[whole:] if whole < len(joined) else None
    if rest is not None:
        yield rest
