"""Rows of text cells, as a delimited file and a worksheet both give them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from study.errors import InputError

HEAD_ROWS = 200

Row = tuple[int, list[str]]
"""A line number, and the cells that end on that line, without the spaces around them."""


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as rows.

    Attributes:
        source: What messages call it.
        head: Its first rows that are not empty.
        blocks: Given a line and a width, the rows after that line, as text with line numbers for an index.
    """

    source: str
    head: list[Row]
    blocks: Callable[[int, int], Iterator[pd.DataFrame]]

    @property
    def regularity(self) -> tuple[int, int]:
        """How many of the first rows have the most common width, and that width."""
        common = Counter(len(cells) for _, cells in self.head if len(cells) > 1).most_common(1)
        return (common[0][1], common[0][0]) if common else (0, 1)


def block_of(rows: Iterable[Row], width: int, source: str) -> pd.DataFrame:
    """Gather rows, and refuse one of another width."""
    lines, flat = [], []
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells where the table has {width}. Complete or remove "
                "the line, and put quotes around any text that holds the delimiter."
            )
        lines.append(line)
        flat += cells[:width]
    return frame_of([pa.array(flat[place::width], pa.large_string()) for place in range(width)], lines)


def frame_of(columns: list[pa.Array], lines: Iterable[int]) -> pd.DataFrame:
    """Return columns of text as a block, with the columns numbered from 0."""
    arrays = {place: pd.array(column, dtype="str") for place, column in enumerate(columns)}
    return pd.DataFrame(arrays, index=pd.Index(lines, dtype="int64"), copy=False)
