"""The rows of an xlsx workbook's sheets."""

import io
import warnings
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import Any

import pandas as pd

from study.data.files import File
from study.data.formats.sheet import HEAD_ROWS, Row, Sheet, block_of
from study.data.limits import check_size
from study.errors import InputError


def workbook_sheets(file: File) -> list[Sheet]:
    """Return the visible sheets that hold anything, the fullest first. A formula gives its saved value."""
    import openpyxl

    with file.binary() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions that it cannot keep
        content = io.BytesIO(stream.read())
        try:
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            found = {s.title: _rows(s, file) for s in book.worksheets if s.sheet_state == "visible"}
        except InputError:
            raise
        except Exception:  # a damaged workbook fails in the zip, XML or openpyxl code, each in its own way
            raise InputError(f"{file} is not a whole xlsx workbook. Open it and save it again.") from None
    filled = {title: rows for title, rows in found.items() if rows}
    sheets = []
    for title, rows in sorted(filled.items(), key=lambda item: -sum(len(cells) for _, cells in item[1])):
        source = f"{file}, sheet {title!r}" if len(filled) > 1 else str(file)
        width = max(len(cells) for _, cells in rows)
        for _, cells in rows:
            cells += [""] * (width - len(cells))
        sheets.append(Sheet(source, rows[:HEAD_ROWS], partial(_blocks, rows, source)))
    return sheets


def _rows(sheet: Any, file: File) -> list[Row]:
    sheet.reset_dimensions()  # some programs record a wrong size
    rows = []
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((line, cells))
            check_size(file, len(rows) - 1, len(cells))
    return rows


def _text(value: object) -> str:
    """Write a cell as a CSV file would hold it, so that both are typed by the same rules."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, timedelta):
        return _text(value.total_seconds())
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value).strip()


def _blocks(rows: list[Row], source: str, after: int, width: int) -> Iterator[pd.DataFrame]:
    if rest := [row for row in rows if row[0] > after]:
        yield block_of(rest, width, source)
