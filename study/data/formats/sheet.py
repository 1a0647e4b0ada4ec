"""Rows of text cells, as a delimited file and a worksheet both give them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from boundlab.models.tabular.cells import is_number
from boundlab.models.tabular.date_text import is_date_text

HEAD_ROWS = 200

Row = tuple[int, list[str]]
"""A line number, and the cells that end on that line, without the spaces around them."""


@dataclass(frozen=True)
class Body:
    """The part of a sheet below line `after`, up to line `last`.

    Attributes:
        width, least, most: Its rows have `least` to `most` cells, and those beyond `width` are empty.
        numeric: The places of the columns that a quick parser may read as numbers. If one holds anything
            else, the sheet raises NotPlainError.
    """

    after: int
    width: int
    least: int
    last: int = 2**62
    most: int = 2**62
    numeric: frozenset[int] = frozenset()


class NotPlainError(Exception):
    """A body must be read again, with all of its cells as text."""


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as rows.

    Attributes:
        source: What messages call it.
        head: Its first rows that are not empty.
        blocks: The rows of a body, empty ones too, as text with line numbers for an index.
        usual_mark: The decimal mark that sheets of its kind tend to have.
        active: Whether a workbook opens on it.
    """

    source: str
    head: list[Row]
    blocks: Callable[[Body], Iterator[pd.DataFrame]]
    usual_mark: str = "."
    active: bool = False
    notes: tuple[str, ...] = ()

    @property
    def regularity(self) -> tuple[int, int]:
        """How many of the first rows have the most common width, and that width."""
        common = Counter(len(cells) for _, cells in self.head if len(cells) > 1).most_common(1)
        return (common[0][1], common[0][0]) if common else (0, 1)


def unnamed(count: int) -> list[str]:
    """Return the names of columns that have none."""
    return [f"column_{number}" for number in range(1, count + 1)]


def is_remark(cells: Sequence[str]) -> bool:
    """Say whether a row reads like a line of prose below a table."""
    text, *rest = [cell for cell in cells if cell] or [""]
    if is_number(text, dressed=True) or is_date_text(text.lower()):
        return False
    if rest:
        return len(rest) < len(cells) / 2 and bool(re.match(r"[#*]+ |\w+: ", text))
    return bool(re.search(r"^[#*(]|\w[:.]? +\S", text))


def block_of(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Gather rows, and fill up the short ones."""
    lines, flat = [], []
    for line, cells in rows:
        lines.append(line)
        flat += cells[:width] + [""] * (width - len(cells))
    return frame_of([pa.array(flat[place::width], pa.large_string()) for place in range(width)], lines)


def frame_of(columns: list[pa.Array], lines: Iterable[int]) -> pd.DataFrame:
    """Return columns as a block, numbered from 0."""
    table = pa.table(columns, unnamed(len(columns)))
    block = table.to_pandas(use_threads=False, split_blocks=len(columns) <= 50)  # which saves a copy
    return block.set_axis(range(len(columns)), axis=1).set_axis(pd.Index(lines, dtype="int64"))
