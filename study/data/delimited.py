"""The layout of a CSV or TSV file as people save it: its delimiter, title rows and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from study.data.cells import is_number, type_columns
from study.errors import InputError

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it may be a decimal comma
_SAMPLE_ROWS = 200
_BLOCK_ROWS = 5000

Row = tuple[int, list[str]]
"""A line number, and the cells that end on that line."""


def parse_delimited(text: str, source: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the table in `text`, and notes on what was assumed."""
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)  # a hint for Excel
    delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate)[0])
    _, width = _regularity(text, delimiter)
    if width < 2:
        raise InputError(f"{source} holds no table. Separate its columns with commas, semicolons or tabs.")
    notes: list[str] = []
    rows = _body(_rows(text, delimiter, source), width, source, notes)
    blocks = [
        pd.DataFrame([cells for _, cells in block], [line for line, _ in block], dtype="str")
        for block in iter(lambda: list(islice(rows, _BLOCK_ROWS)), [])
    ]
    if sum(map(len, blocks)) < 2:
        raise InputError(f"{source} has no rows of data. Check that it is the right file.")
    cells = pd.concat(blocks)
    cells = cells.loc[:, (cells != "").any()]
    names = [f"column_{number}" for number in range(1, cells.shape[1] + 1)]
    if _has_header(cells):
        header, cells = cells.iloc[0].tolist(), cells.iloc[1:]
        cells = cells[(cells != header).any(axis=1)]  # files that were joined repeat it
        cells.columns = [name or fallback for name, fallback in zip(header, names, strict=True)]
        if not header[0] and cells.iloc[:, 0].is_unique and cells.iloc[:, 0].str.isdigit().all():
            cells = cells.iloc[:, 1:]
            notes.append("Left out the unnamed first column, which numbers the rows.")
    else:
        cells.columns = names
        notes.append("The first row looks like data, so the columns are named column_1, column_2 and so on.")
    return type_columns(cells, source), notes


def _rows(text: str, delimiter: str, source: str) -> Iterator[Row]:
    """Yield the rows that are not empty, without spaces around their cells."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"{source}, line {reader.line_num}: {error}. Look for an unclosed quote.") from None


def _regularity(text: str, delimiter: str) -> tuple[float, int]:
    """Return how many of the first rows have the most common width, and that width."""
    try:
        widths = [len(cells) for _, cells in islice(_rows(text[: 2**22], delimiter, ""), _SAMPLE_ROWS)]
    except InputError:
        return 0, 0
    common = Counter(width for width in widths if width > 1).most_common(1)
    return (common[0][1], common[0][0]) if common else (0, 0)


def _body(rows: Iterator[Row], width: int, source: str, notes: list[str]) -> Iterator[Row]:
    """Skip the titles above the table, and refuse a row of another width within it."""
    started = False
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        is_title = len(filled) < max(2, width / 2) and not all(map(is_number, filled))
        if not started and (is_title or cells[0].startswith("#")) and (len(cells) != width or not cells[-1]):
            notes.append(f"Skipped line {line}, above the table.")
            continue
        if any(cells[width:]) or len(cells) < width:
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells where the table has {width}. Complete or remove "
                "the line, and put quotes around any text that holds the delimiter."
            )
        started = True
        yield line, cells[:width]


def _has_header(cells: pd.DataFrame) -> bool:
    first, rest = cells.iloc[0], cells.iloc[1 : _SAMPLE_ROWS + 1]
    numeric = [key for key, column in rest.items() if column.map(is_number).mean() > 0.5]
    if any(first[key] and not is_number(first[key], or_missing=True) for key in numeric):
        return True
    if len(numeric) > 2 and first.tolist() == [str(number) for number in range(len(first))]:
        return True  # as pandas writes a table whose columns have no names
    words = [key for key in cells if key not in numeric]
    recurs = any(first[key] and (cells[key].iloc[1:] == first[key]).sum() > 1 for key in words)
    return bool(words) and not recurs and any(rest[key].duplicated().any() for key in words)
