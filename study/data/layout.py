"""Finding the table in a sheet as people save it: its title rows, its header and its empty margins."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError
from boundlab.models.tabular.cells import is_number
from boundlab.models.tabular.date_text import is_date_text
from study.data.formats.sheet import Body, NotPlainError, Row, Sheet, unnamed
from study.data.limits import check_size
from study.data.options import FileOptions
from study.data.rows import filled, units_row, without_footer, without_header

_SAMPLED_CELLS = 10_000


@dataclass
class Layout:
    """Where a sheet's rows are, and what its header calls each of their cells."""

    body: Body
    header: list[str] | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def below(cls, sheet: Sheet, line: int, header: list[str], options: FileOptions) -> "Layout":
        """Fit a header to the rows below it, which may have a cell more or less."""
        rows = [row for row in sheet.head if row[0] > line]
        width = least = replace(sheet, head=rows or [(line, header)]).regularity[1]
        longer = width == len(header) + 1 > 2 and any(any(cells[width - 1 :]) for _, cells in rows)
        if longer and len({cells[0] for _, cells in rows}) == len(rows) > 1:
            header = ["", *header]  # R gives the rows names, and that column none
        while len(header) > width and not header[-1]:
            header = header[:-1]
        least = least if 1 < least < len(header) and any(len(c) > least for _, c in rows) else len(header)
        # Where the last column may be empty, a row with one empty cell too many may have been shifted.
        shifts = any(len(cells) == width >= len(header) and not cells[len(header) - 1] for _, cells in rows)
        body = Body(line, len(header), least, most=width if shifts else Body.most)
        if span := options.span:
            return cls(replace(body, after=max(line, span[0] - 1), last=span[1]), header)
        if warning := units_row(rows):
            return cls(replace(body, after=rows[0][0]), header, [warning])
        return cls(body, header)

    @classmethod
    def headless(cls, after: int, width: int, options: FileOptions) -> "Layout":
        """Take all rows after a line."""
        first, last = options.span or (0, Body.last)
        return cls(Body(max(after, first - 1), width, width, last))


def table_in(
    sheet: Sheet, options: FileOptions, lines: int = 0, target: str | None = None
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the table's cells, with line numbers for an index, and the notes and warnings about them.

    Plain numbers may be read already.
    """
    source, notes = sheet.source, list(sheet.notes)
    if not sheet.head:
        raise InputError(f"{source} holds no table. Check that it is the right file.")
    check_size(source, lines - 1, sheet.regularity[1] - 1)
    layout = _find(sheet, options, notes)
    body, header = layout.body, layout.header
    texts = [*options.types, target or ""]
    careful = options.lines or options.decimal or (options.drop and not target)
    try:
        blocks = list(
            sheet.blocks(body if careful else replace(body, numeric=_numeric(sheet, layout, texts)))
        )
    except NotPlainError:
        blocks = list(sheet.blocks(body))
    if blocks and not options.span and body.width > 1:
        whole = pd.concat(blocks).copy(deep=len(blocks) == 1)  # a lone block's numbers are read-only
        blocks = list(without_footer([whole], layout.warnings.append))
    cells = pd.concat(blocks) if blocks else pd.DataFrame()
    if not (kept := filled(cells)).all():
        cells = cells[kept]
    if header and len(cells):
        cells = without_header(cells, header)
    if len(cells) < (1 if header else 2):
        raise InputError(f"{source} has no rows of data. Check that it is the right file.")
    names = header or [""] * body.width
    used = [place for place, name in enumerate(names) if name or filled(cells[[place]]).any()]
    cells = cells[used].set_axis(
        [names[p] or other for p, other in zip(used, unnamed(len(used)), strict=True)], axis=1
    )
    first = cells.iloc[:, 0]
    if (
        header
        and not names[used[0]]
        and first.name not in texts
        and first.is_unique
        and first.str.isdigit().all()
    ):
        cells = cells.iloc[:, 1:]
        notes.append("Left out the unnamed first column, which numbers the rows. To keep it, give it a name.")
    return cells, notes, layout.warnings


def _find(sheet: Sheet, options: FileOptions, notes: list[str]) -> Layout:
    if options.header:
        return Layout.below(sheet, options.header, header_at(sheet, options.header), options)
    width = sheet.regularity[1]
    skipped = [line for line, _ in titles(sheet.head, width)] if width > 1 else []
    rows = sheet.head[len(skipped) :]
    if not rows:
        raise InputError(f"{sheet.source} has no rows of data. Check that it is the right file.")
    if skipped:
        lines = f"lines {skipped[0]} to {skipped[-1]}" if skipped[1:] else f"line {skipped[0]}"
        notes.append(f"Skipped {lines}, above the table. --header LINE names the line of the header.")
    line, first = rows[0]
    if options.header is None and (len(first) != width or _has_header([cells for _, cells in rows])):
        if any(map(is_number, first)):
            notes.append(
                f"Took line {line} for the header, though it holds numbers. If not, give --header 0."
            )
        return Layout.below(sheet, line, first, options)
    if options.header is None:
        notes.append(
            f"Line {line} looks like data, so the columns are named column_1, column_2 and so on. If it is "
            f"the header, give --header {line}."
        )
    return Layout.headless(max(skipped, default=0), width, options)


def header_at(sheet: Sheet, line: int) -> list[str]:
    """Return the cells of the line that the user says is the header."""
    if (cells := dict(sheet.head).get(line)) is None:
        raise InputError(f"--header {line}: that line of {sheet.source} is empty, or too far down.")
    return cells


def _numeric(sheet: Sheet, layout: Layout, texts: Collection[str]) -> frozenset[int]:
    """Return the places of the columns whose first cells are plain numbers, but not of the labels."""
    body, header = layout.body, layout.header
    rows = [cells for line, cells in sheet.head if line > body.after][: _SAMPLED_CELLS // body.width + 2]
    if (
        sheet.usual_mark == ","
        or not header
        or not all(header)
        or any(len(cells) != body.width for cells in rows)
    ):
        return frozenset()
    if any("," in cell and is_number(cell, dressed=True) for cells in rows for cell in cells):
        return frozenset()
    kept = {name.strip().casefold() for name in texts}
    return frozenset(
        place
        for place, column in enumerate(zip(*rows, strict=True))
        if place < body.width - 1 and header[place].casefold() not in kept
        if all(cell in ("", "NA") or is_number(cell) for cell in column)
    )


def titles(head: list[Row], width: int) -> list[Row]:
    """Return the rows above the table."""
    for place, (_, cells) in enumerate(head):
        texts = [cell for cell in cells if cell]
        is_title = len(texts) < max(2, width / 2) and not all(map(is_number, texts))
        if not ((is_title or cells[0].startswith("#")) and (len(cells) != width or not cells[-1])):
            return head[:place]
    return head


def _has_header(rows: list[list[str]]) -> bool:
    first, rest = rows[0], [cells for cells in rows[1:] if len(cells) >= len(rows[0])]
    if not rest:
        return True
    numeric, words = {}, {}
    for place, column in enumerate(zip(*rest, strict=False)):
        if (
            place < len(first)
            and sum(is_number(cell, dressed=True) for cell in column) > sum(map(bool, column)) / 2
        ):
            if first[place] and not is_number(first[place], or_missing=True, dressed=True):
                return True
            numeric[place] = column
        elif place < len(first) and (first[place] or any(column)):
            words[place] = column
    if len(numeric) > 2 and [cell for cell in first if cell] == list(
        map(str, range(len(numeric) + len(words)))
    ):
        return True  # as pandas writes a table whose columns have no names
    years = [
        int(first[p])
        for p, column in numeric.items()
        if _is_year(first[p]) and not any(map(_is_year, column))
    ]
    if len(years) == len(numeric) > 1 and len({*np.diff(years)}) == 1 and years[0] != years[1]:
        return True
    dated = [place for place, column in words.items() if is_date_text(column[0])]
    if dated and all(first[place] for place in dated):
        return not any(is_date_text(first[place]) for place in dated)
    recurs = any(first[place] and column.count(first[place]) > 1 for place, column in words.items())
    repeats = any(len({*column}) < len(column) for column in words.values())
    return bool(words) and not recurs and (repeats or not numeric)


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isascii() and cell.isdigit() and 1800 <= int(cell) <= 2200
