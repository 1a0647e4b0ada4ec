"""The rows of a CSV or TSV file, a block at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from study.data.files import File
from study.data.formats.sheet import HEAD_ROWS, Body, Row, Sheet, block_of, frame_of, is_remark
from study.data.limits import MOST_CHARACTERS
from study.errors import InputError

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it may be a decimal comma
_BLOCK = 2**22  # characters
_HEAD = 2**19
_END_OF_FILE = "\x1a"  # as some DOS programs mark it


def delimited_sheets(file: File) -> list[Sheet]:
    """Return the file as each delimiter would cut it, the most regular first."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS))
    with file.text() as stream:
        lines = stream.readlines(_HEAD)
        lines += islice(stream, max(0, 20 - len(lines)))
    if any("\0" in line for line in lines):
        raise InputError(
            f"{file} is not text: it has NUL bytes. If it is, name its encoding with --encoding."
        )
    hint = int(bool(lines and re.fullmatch(r'"?sep=."?\s*', lines[0])))  # for Excel
    sheets: list[Sheet] = []
    for delimiter in [*_DELIMITERS, " "]:
        head: list[Row] = []
        if delimiter == " " and any(2 * sheet.regularity[0] > len(sheet.head) for sheet in sheets):
            break
        if delimiter in "".join(lines[:HEAD_ROWS]) or delimiter in "\t,":
            with suppress(InputError):  # reading the blocks will say it, if this is the delimiter
                rows = _rows(lines[hint:], hint, delimiter, file, _quotes(lines, delimiter))
                head.extend(islice((row for row in rows if any(row[1])), HEAD_ROWS))
            readers = partial(_blocks, file, delimiter, hint), partial(_quick, file, delimiter)
            sheets.append(Sheet(str(file), head, *readers, wary=delimiter == ";"))
            if delimiter == " " and sheets[-1].regularity[0] < max(2, 0.9 * (len(head) - 1)):
                sheets.pop()  # prose, or a single column
    return sorted(sheets, key=lambda sheet: -sheet.regularity[0])


def _quotes(lines: list[str], delimiter: str) -> bool:
    """Say whether quotes enclose cells. Programs that write tabs often leave a cell's own quotes bare."""
    tabs = {line.count("\t") for line in lines if "\t" in line or '"' in line} if delimiter == "\t" else ()
    return len(tabs) != 1 or not any(line.count('"') % 2 for line in lines)


def _blocks(file: File, delimiter: str, hint: int, body: Body) -> Iterator[pd.DataFrame]:
    remark: Row | None = None  # a short line, which only others of its kind may follow
    with file.text() as stream:
        done = sum(1 for _ in islice(stream, max(hint, body.after)))
        while done < body.last and (lines := stream.readlines(max(_BLOCK, 500 * body.width))):
            lines = lines[: body.last - done]
            if not (quotes := _quotes(lines, delimiter)):
                file.notes["quotes"] = "Some quotes are not closed on their line, so all are read as text."
            block, end = None if remark else _plain(lines, done, delimiter, body.width), done + len(lines)
            if block is None:
                rows = []
                for row in _rows(chain(lines, stream), done, delimiter, file, quotes):
                    line, cells = row
                    if any(cells) and len(cells) < body.least and is_remark(cells + [""] * body.width):
                        remark = remark or row
                    elif any(cells) and (remark or len(cells) < body.least or any(cells[body.width :])):
                        line, cells = remark or row
                        raise InputError(
                            f"{file}, line {line}: {len(cells)} cells where the table has {body.width}. "
                            "Complete or remove the line, and put quotes around any text that holds the "
                            "delimiter. --lines FIRST-LAST reads only a part."
                        )
                    if any(cells) or len(cells) >= body.least:
                        rows.append(row)
                    if line >= end:  # a quoted cell may run on past the block's last line
                        end = line
                        break
                block = block_of(rows, body.width)
            done = end
            if len(block):
                yield block


def _parse(content: bytes, delimiter: str, kinds: list[pa.DataType]) -> pa.Table | None:
    """Do what `_rows` does, many times faster, if each line is one whole row."""
    quoted, names = b'"' in content, list(map(str, range(len(kinds))))
    last = content[content.rfind(b"\n", 0, -1) + 1 :]
    if delimiter == " " or _END_OF_FILE.encode() in content or (quoted and last.count(b'"') % 2):
        return None
    if quoted and (f'{delimiter} "'.encode() in content or b'\n "' in content or content.startswith(b" ")):
        return None
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=max(2**20, 5000 * len(kinds))
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, kinds, strict=True)), null_values=["", "NA"]
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = content.count(b"\n") + (not content.endswith(b"\n"))
    return table if table.num_rows == lines and (len(content) < MOST_CHARACTERS or _short(table)) else None


def _short(table: pa.Table) -> bool:
    texts = (column for column in table.columns if column.type == pa.large_string())
    return all(pc.max(pc.binary_length(column)).as_py() <= MOST_CHARACTERS for column in texts)


def _plain(lines: list[str], done: int, delimiter: str, width: int) -> pd.DataFrame | None:
    table = _parse("".join(lines).encode(), delimiter, [pa.large_string()] * width)
    numbers = range(done + 1, done + len(lines) + 1)
    return table and frame_of([pc.utf8_trim_whitespace(column) for column in table.columns], numbers)


def _quick(file: File, delimiter: str, body: Body, numeric: Collection[int]) -> pd.DataFrame | None:
    kinds = [pa.float64() if place in numeric else pa.large_string() for place in range(body.width)]
    parts = []
    with file.text() as stream:
        sum(1 for _ in islice(stream, body.after))
        while text := stream.read(max(_BLOCK, 5000 * body.width)) + stream.readline():
            content = text.encode()
            if (part := _parse(content.removesuffix(b"\n\n") or content, delimiter, kinds)) is None:
                return None
            parts.append(part)
    if not parts:
        return None
    table, places = pa.concat_tables(parts), sorted(numeric)
    lines = range(body.after + 1, body.after + table.num_rows + 1)
    numbers = np.empty((len(places), len(lines)))
    for values, place in zip(numbers, places, strict=True):
        values[:] = table[place].to_numpy()
    others = [place for place in range(body.width) if place not in numeric]
    texts = frame_of([pc.utf8_trim_whitespace(table[place]) for place in others], lines).set_axis(
        others, axis=1
    )
    joined = pd.concat([pd.DataFrame(numbers.T, texts.index, places, copy=False), texts], axis=1)
    return joined[list(range(body.width))]


def _rows(lines: Iterable[str], done: int, delimiter: str, file: File, quotes: bool) -> Iterator[Row]:
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from (line.strip() if delimiter == " " else line.removesuffix(_END_OF_FILE) for line in lines)
        ended = True

    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True, quoting=quoting)
    start = done + 1
    try:
        for cells in reader:
            if ended:
                raise csv.Error("the file ends inside a quoted cell")
            start = done + reader.line_num + 1
            yield start - 1, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{file}, line {start}: {error}. Look for an unclosed quote.") from None
