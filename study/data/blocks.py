"""New rows for a fitted model, a block at a time, typed as the columns that it learnt from were."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from models.tabular.columns import instants, is_date, is_numeric
from models.tabular.diagnostics import UnseenValues
from models.tabular.preprocessing import Preprocessing
from study.data.cells import NumberReader
from study.data.dates import DateReader
from study.data.files import File
from study.data.formats.arrays import Shape, read_arrays
from study.data.formats.delimited import delimited_sheets
from study.data.formats.parquet import parquet_blocks, parquet_names
from study.data.formats.weka import read_arff
from study.data.formats.workbook import workbook_sheets
from study.data.layout import ends_in_totals, without_header
from study.data.matching import Matcher
from study.errors import InputError

_TRUTHS = {
    spell(word): digit
    for word, digit in (("true", "1"), ("false", "0"))
    for spell in (str, str.title, str.upper)
}
Blocks = Callable[[], Iterable[pd.DataFrame]]


def read_blocks(
    path: Path,
    preprocessing: Preprocessing,
    *,
    rows: int = 4096,
    target_position: int | None = None,
    image_shape: Shape | None = None,
    warn: Callable[[str], object] = lambda warning: None,
) -> Iterator[pd.DataFrame]:
    """Yield `preprocessing.columns` for each row of data, in order. All blocks but the last have `rows` rows.

    CSV, TSV and Parquet files are never held whole. A bad cell raises InputError when its block is reached,
    and a file with no rows raises it too. `target_position` (`Dataset.target_position`) lets a file with no
    header still hold the target. At the end, `warn` hears of values that the model never saw.
    """
    file = File(Path(path), whole=False)
    matcher = Matcher(preprocessing, str(file), target_position)
    source, row, blocks = _open(file, matcher, image_shape)
    typist, names = _Typist(preprocessing, source, row), preprocessing.columns

    def typed() -> Iterator[pd.DataFrame]:
        for block in blocks():
            done = typist.type(block.set_axis(names, axis=1))
            if typist.doubt:  # a later row may settle it, as it would in a table that is read whole
                for other in blocks():
                    typist.type(other.set_axis(names, axis=1))
                    if not typist.doubt:
                        break
                else:
                    typist.assume_as_in_training()
                if doubt := typist.doubt:
                    raise doubt
                done = typist.type(block.set_axis(names, axis=1))
            yield done

    count, unseen = 0, UnseenValues(preprocessing)
    for block in _evenly(typed(), rows):
        unseen.count(block)
        yield block.set_axis(range(count, count + len(block)))
        count += len(block)
    if not count:
        raise InputError(f"{file} has no rows of data. Check that it is the right file.")
    for warning in unseen.warnings():
        warn(warning)


def _open(file: File, matcher: Matcher, image_shape: Shape | None) -> tuple[str, str, Blocks]:
    """Return what messages call the file and its rows, and a way to read the needed columns."""
    if file.format in ("delimited", "xlsx"):
        match = matcher.in_sheets(workbook_sheets(file) if file.format == "xlsx" else delimited_sheets(file))

        def blocks() -> Iterator[pd.DataFrame]:
            for block, following in pairwise(chain(match.sheet.blocks(match.after, match.width), [None])):
                assert block is not None
                if following is None and ends_in_totals(block):
                    block = block.iloc[:-1]
                yield (without_header(block, match.header) if match.header else block).iloc[:, match.places]

        return match.sheet.source, "line", blocks
    if file.format == "parquet":
        names = parquet_names(file)
        needed = [names[place] for place in matcher.in_names(names)]
        return str(file), "data row", lambda: parquet_blocks(file, needed)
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
    return str(file), "data row", lambda: [table]


class _Typist:
    """Gives each column the type that the model knows it by, whatever a block alone would suggest."""

    def __init__(self, preprocessing: Preprocessing, source: str, row: str) -> None:
        self._where, self._categories = f"{source}, {row}", preprocessing.categories
        self._numbers = NumberReader(source, row)
        self._dates = {name: DateReader(source, row) for name in preprocessing.dates}
        self._orders = {name: encoding.order for name, encoding in preprocessing.dates.items()}
        self._from_cells = row == "line"

    @property
    def doubt(self) -> InputError | None:
        return self._numbers.doubt or next(filter(None, (date.doubt for date in self._dates.values())), None)

    def assume_as_in_training(self) -> None:
        for name, reader in self._dates.items():
            reader.assume(self._orders[name])

    def type(self, block: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({name: self._typed(name, column) for name, column in block.items()})

    def _typed(self, name: str, column: pd.Series) -> pd.Series:
        if name in self._dates:
            return instants(column) if is_date(column) else self._dates[name].read(column)
        if name in self._categories:
            return column if self._from_cells else column.astype(object)  # so that joining blocks casts none
        if not is_numeric(column):
            cells = column if self._from_cells else column.astype("str").fillna("").str.strip()
            column = self._numbers.read(cells.replace(_TRUTHS))
        if (
            column.dtype.kind == "f"
            and (wild := np.isinf(column.to_numpy(np.float64, na_value=np.nan))).any()
        ):
            raise InputError(
                f"{self._where} {column.index[wild.argmax()]}: column {name!r} is infinite. Put a number "
                "there, or leave the cell empty."
            )
        return column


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
