"""The rows of a CSV or TSV file, a block at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from boundlab.models.errors import InputError
from study.data.files import File, line_ends
from study.data.formats.sheet import HEAD_ROWS, Body, NotPlainError, Row, Sheet, block_of, frame_of, is_remark
from study.data.limits import MOST_CHARACTERS

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it may be a decimal comma
_BLOCK = 2**22  # characters
_HEAD = 2**19
_SPACES = " \t\v\f\r\x1c\x1d\x1e\x1f"  # all that ASCII has, but the line feed
_END_OF_FILE = "\x1a"  # as some DOS programs mark it


def delimited_sheets(file: File) -> list[Sheet]:
    """Return the file as each delimiter would cut it, the most regular first."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS))
    with file.text() as stream:
        lines = stream.readlines(_HEAD)
        lines += islice(stream, max(0, 20 - len(lines)))
    if line := next((number for number, line in enumerate(lines, 1) if "\0" in line), None):
        raise InputError(
            f"{file} is not text: line {line} has a NUL byte. Remove it, or name the file's --encoding."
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
            blocks = partial(_blocks, file, delimiter, hint)
            sheets.append(Sheet(str(file), head, blocks, "," if delimiter == ";" else "."))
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
        size = max(_BLOCK, (5000 if body.numeric else 500) * body.width)
        while done < body.last and (text := stream.read(size) + stream.readline()):
            bare = text.rstrip("\n")
            block = None if remark else _quickly(bare, done, delimiter, body)
            if block is not None:
                done += len(block) - 1 + len(text) - len(bare)  # its line ends
                yield block.loc[: body.last]
                continue
            if body.numeric:
                raise NotPlainError
            lines = io.StringIO(text).readlines()[: body.last - done]
            if not (quotes := _quotes(lines, delimiter)):
                file.notes["quotes"] = "Some quotes are not closed on their line, so all are read as text."
            rows, end = [], done + len(lines)
            for row in _rows(chain(lines, stream), done, delimiter, file, quotes):
                line, cells = row
                ragged = not body.least <= len(cells) <= body.most or any(cells[body.width :])
                if any(cells) and len(cells) < body.least and is_remark(cells + [""] * body.width):
                    remark = remark or row
                elif any(cells) and (remark or ragged):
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
            done = end
            if rows:
                yield block_of(rows, body.width)


def _quickly(text: str, done: int, delimiter: str, body: Body) -> pd.DataFrame | None:
    """Do what `_rows` does, many times faster, if each line is one whole row."""
    content, quoted = text.encode(), '"' in text
    padded = quoted and (f'{delimiter} "' in text or '\n "' in text or text.startswith(" "))
    if delimiter == " " or _END_OF_FILE in text or text.count('"', text.rfind("\n") + 1) % 2 or padded:
        return None
    kinds = {str(p): pa.float64() if p in body.numeric else pa.large_string() for p in range(body.width)}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=[*kinds], use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=kinds, null_values=["", "NA"], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    lines = range(done + 1, done + line_ends(content) + 2)
    texts = {p: column for p, column in enumerate(table.columns) if p not in body.numeric}
    sizes = (pc.max(pc.binary_length(column)).as_py() for column in texts.values())
    if table.num_rows != len(lines) or (len(text) > MOST_CHARACTERS and max(sizes) > MOST_CHARACTERS):
        return None
    if text.isascii() and not any(space in text for space in _SPACES):
        return frame_of(table.columns, lines)
    return frame_of([pc.utf8_trim_whitespace(c) if p in texts else c for p, c in enumerate(table)], lines)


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
