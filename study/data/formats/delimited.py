"""The rows of a CSV or TSV file, a block at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from study.data.files import File
from study.data.formats.sheet import HEAD_ROWS, Row, Sheet, block_of, frame_of
from study.errors import InputError

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it may be a decimal comma
_BLOCK = 2**22  # characters
_END_OF_FILE = "\x1a"  # as some DOS programs mark it


def delimited_sheets(file: File) -> list[Sheet]:
    """Return the file as each delimiter would cut it, the most regular first."""
    with file.text() as stream:
        lines = stream.readlines(_BLOCK)
        lines += islice(stream, max(0, 5 - len(lines)))
    if lines and re.fullmatch(r'"?sep=."?\s*', lines[0]):  # a hint for Excel
        lines[0], hint = "\n", 1
    else:
        hint = 0
    sheets = []
    for delimiter in _DELIMITERS:
        head: list[Row] = []
        with suppress(InputError):  # reading the blocks will say it, if this is the delimiter
            head.extend(islice(_rows(lines, 0, delimiter, file), HEAD_ROWS))
        sheets.append(Sheet(str(file), head, partial(_blocks, file, delimiter, hint)))
    return sorted(sheets, key=lambda sheet: -sheet.regularity[0])


def _blocks(file: File, delimiter: str, hint: int, after: int, width: int) -> Iterator[pd.DataFrame]:
    with file.text() as stream:
        done = sum(1 for _ in islice(stream, max(hint, after)))
        while lines := stream.readlines(max(_BLOCK, 500 * width)):
            block, end = _unquoted(lines, done, delimiter, width), done + len(lines)
            if block is None:
                rows = []
                for row in _rows(chain(lines, stream), done, delimiter, file, keep_blank=width == 1):
                    rows.append(row)
                    if row[0] >= end:  # a quoted cell may run on past the block's last line
                        end = row[0]
                        break
                block = block_of(rows, width, str(file))
            done = end
            if len(block):
                yield block


def _unquoted(lines: list[str], done: int, delimiter: str, width: int) -> pd.DataFrame | None:
    """Do what `_rows` does, many times faster, if each line is one plain row."""
    text = "".join(lines)
    if '"' in text or _END_OF_FILE in text:
        return None
    content, names = text.encode(), list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != len(lines):
        return None
    columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
    filled = np.zeros(len(lines), bool)
    for column in columns:
        filled |= pc.binary_length(column).to_numpy() > 0
        if filled.all():
            return frame_of(columns, range(done + 1, done + len(lines) + 1))
    return frame_of([column.filter(filled) for column in columns], done + 1 + np.flatnonzero(filled))


def _rows(
    lines: Iterable[str], done: int, delimiter: str, file: File, *, keep_blank: bool = False
) -> Iterator[Row]:
    """Yield the rows that are not empty. With `keep_blank`, "" counts as a row with its one value missing."""
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from (line.removesuffix(_END_OF_FILE) for line in lines)
        ended = True

    reader, start = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True), done + 1
    try:
        for cells in reader:
            if ended:
                raise csv.Error("the file ends inside a quoted cell")
            start = done + reader.line_num + 1
            if any(stripped := [cell.strip() for cell in cells]) or (keep_blank and cells == [""]):
                yield start - 1, stripped
    except csv.Error as error:
        raise InputError(f"{file}, line {start}: {error}. Look for an unclosed quote.") from None
