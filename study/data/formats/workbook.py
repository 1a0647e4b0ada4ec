"""The rows of an xlsx workbook's sheets."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd

from boundlab.models.errors import InputError, unknown
from study.data.files import File
from study.data.formats.sheet import HEAD_ROWS, Body, Row, Sheet, block_of
from study.data.limits import check_size

_WIDEST_GAP = 50  # of empty rows or columns inside a table
_MERGED = re.compile(rb'mergeCell\s+ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')

Cells = dict[int, dict[int, str]]
"""The cells that hold something, by line and column."""


def workbook_sheets(file: File) -> list[Sheet]:
    """Return the chosen sheet, or the visible ones that hold anything, the fullest first."""
    import openpyxl

    with file.binary() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions that it cannot keep
        content, wanted = io.BytesIO(stream.read()), file.options.sheet
        try:
            check_size(file, unpacked=sum(item.file_size for item in zipfile.ZipFile(content).infolist()))
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            if wanted is not None and wanted not in book.sheetnames:
                raise InputError(f"{file}: {unknown('--sheet', wanted, book.sheetnames)}")
            chosen = [book[wanted]] if wanted else [s for s in book.worksheets if s.sheet_state == "visible"]
            found = [(sheet, cells) for sheet in chosen if (cells := _cells(sheet, file))]
            found.sort(key=lambda pair: -sum(map(len, pair[1].values())))
            return [
                _sheet(
                    s, cells, f"{file}, sheet {s.title!r}" if len(found) > 1 else str(file), s is book.active
                )
                for s, cells in found
            ]
        except InputError:
            raise
        except Exception:  # a damaged workbook fails in the zip, XML or openpyxl code, each in its own way
            raise InputError(f"{file} is not a whole xlsx workbook. Open it and save it again.") from None


def _cells(sheet: Any, file: File) -> Cells:
    sheet.reset_dimensions()  # some programs record a wrong size
    found = {}
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        check_size(file, line - 1)
        if row := {p: text for p, value in enumerate(values) if value is not None and (text := _text(value))}:
            found[line] = row
            check_size(file, len(found) - 1, len(row))
    return found


def _sheet(sheet: Any, cells: Cells, source: str, active: bool) -> Sheet:
    from openpyxl.utils import get_column_letter, range_boundaries

    notes, used = [], sorted(set[int]().union(*cells.values()))
    width = 1 + next((left for left, right in pairwise(used) if right - left > _WIDEST_GAP), used[-1])
    if beyond := [place for place in used if place >= width]:
        notes.append(
            f"Left out the cells from column {get_column_letter(beyond[0] + 1)} on, far off the table."
        )
    check_size(source, len(cells) - 1, width)
    with sheet._get_source() as xml:  # a sheet that is only read does not list its merged cells
        source_code = xml.read()
    merged = [(name.decode(), range_boundaries(name.decode())) for name in _MERGED.findall(source_code)]
    for name, (column, top, _, bottom) in merged:
        if bottom > top and (text := cells.get(top, {}).get(column - 1)):
            for line in filter(cells.__contains__, range(top + 1, bottom + 1)):
                cells[line].setdefault(column - 1, text)
            notes[bool(beyond) :] = [f"Merged cells, such as {name}, give their value to each of their rows."]
    if formula := _NO_VALUE.search(source_code):
        notes.append(
            f"Formulas with no saved value, as in {formula[1].decode()}, are read as empty. Open the "
            "workbook and save it, so that they are computed."
        )
    rows = [(line, [row.get(p, "") for p in range(width)]) for line, row in cells.items() if min(row) < width]
    return Sheet(source, rows[:HEAD_ROWS], partial(_blocks, rows, source), active=active, notes=tuple(notes))


def _text(value: object) -> str:
    """Write a cell as a CSV file would hold it, so that both are typed by the same rules."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, timedelta):
        return _text(value.total_seconds())
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value).strip()


def _blocks(rows: list[Row], source: str, body: Body) -> Iterator[pd.DataFrame]:
    rest = {line: cells for line, cells in rows if body.after < line <= body.last}
    if line := next((line for line, cells in rest.items() if any(cells[body.width :])), None):
        raise InputError(f"{source}, line {line}: a cell lies beyond the named columns. Name or remove it.")
    for above, below in list(pairwise(rest)):
        if below - above <= _WIDEST_GAP:
            rest |= {line: [] for line in range(above + 1, below)}
    if rest:
        yield block_of(sorted(rest.items()), body.width)
