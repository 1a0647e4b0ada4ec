"""Finding the table in a sheet as people save it: its title rows, its header and its empty margins."""

import re

import pandas as pd

from study.data.cells import is_number, type_columns
from study.data.contents import Contents
from study.data.dates import is_date_text
from study.data.formats.sheet import HEAD_ROWS, Row, Sheet
from study.data.limits import check_size
from study.errors import InputError

_TOTALS = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


def unnamed(count: int) -> list[str]:
    """Return the names of columns that have none."""
    return [f"column_{number}" for number in range(1, count + 1)]


def table_in(sheet: Sheet, lines: int = 0) -> Contents:
    """Return the table, with line numbers for an index."""
    source, (_, width) = sheet.source, sheet.regularity
    if width < 2:
        raise InputError(f"{source} holds no table. Separate its columns with commas, semicolons or tabs.")
    check_size(source, lines - 1, width - 1)
    skipped = [line for line, _ in titles(sheet.head, width)]
    body = [row for _, row in sheet.head[len(skipped) :]]
    if body and len(body[0]) == width - 1 and not any(any(row[width - 1 :]) for row in body):
        width -= 1  # a delimiter ends each line but the header
    notes = [f"Skipped line {line}, above the table." for line in skipped]
    blocks = list(sheet.blocks(max(skipped, default=0), width))
    if sum(map(len, blocks)) < 2:
        raise InputError(f"{source} has no rows of data. Check that it is the right file.")
    cells = pd.concat(blocks)
    cells = cells.loc[:, [bool(column.iloc[0] or (column != "").any()) for _, column in cells.items()]]
    if _has_header(cells):
        header = cells.iloc[0].tolist()
        if any(map(is_number, header)):
            notes.append(f"Took line {cells.index[0]} for the header, though some of its names are numbers.")
        cells = without_header(cells, header)
        cells.columns = [name or other for name, other in zip(header, unnamed(len(header)), strict=True)]
        if not header[0] and cells.iloc[:, 0].is_unique and cells.iloc[:, 0].str.isdigit().all():
            cells = cells.iloc[:, 1:]
            notes.append("Left out the unnamed first column, which numbers the rows.")
    else:
        cells.columns = unnamed(cells.shape[1])
        notes.append("The first row looks like data, so the columns are named column_1, column_2 and so on.")
    table = type_columns(cells, source)
    if not ends_in_totals(cells):
        return Contents(table, notes, cells=cells)
    warning, cells = f"Left out line {cells.index[-1]}, which sums up the table.", cells.iloc[:-1]
    return Contents(type_columns(cells, source), notes, [warning], cells)


def titles(head: list[Row], width: int) -> list[Row]:
    """Return the rows above the table."""
    for place, (_, cells) in enumerate(head):
        filled = [cell for cell in cells if cell]
        is_title = len(filled) < max(2, width / 2) and not all(map(is_number, filled))
        if not ((is_title or cells[0].startswith("#")) and (len(cells) != width or not cells[-1])):
            return head[:place]
    return head


def without_header(cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Drop the header wherever it stands: files that were joined repeat it."""
    alike = cells[(cells.iloc[:, -1] == header[-1]) & (cells.iloc[:, 0] == header[0])]
    return (
        cells.drop(index=alike.index[(alike.to_numpy(object) == header).all(axis=1)]) if len(alike) else cells
    )


def ends_in_totals(cells: pd.DataFrame) -> bool:
    """Say whether the last row opens with a word such as Total, which no other row has in that column."""
    place = next((p for p in range(cells.shape[1]) if len(cells) > 1 and cells.iat[-1, p]), None)
    if place is None or not _TOTALS.fullmatch(word := cells.iat[-1, place]):
        return False
    above = cells.iloc[:-1, place]
    # Among a few recurring categories, "mean" or "total" may well be one more.
    is_category = above.duplicated().any() and (cells.iloc[-1] != "").all()
    return not (above == word).any() and not (is_category and "total" not in word.lower())


def _has_header(cells: pd.DataFrame) -> bool:
    first, rest = cells.iloc[0], cells.iloc[1 : HEAD_ROWS + 1]
    numeric = set()
    for key, column in rest.items():
        if sum(map(is_number, column.tolist())) > len(column) / 2:
            if first[key] and not is_number(first[key], or_missing=True):
                return True
            numeric.add(key)
    if len(numeric) > 2 and first.tolist() == [str(number) for number in range(len(first))]:
        return True  # as pandas writes a table whose columns have no names
    words = [key for key in cells if key not in numeric]
    dated = [key for key in words if is_date_text(rest[key].iloc[0])]
    if dated and all(first[key] for key in dated):
        return not any(is_date_text(first[key]) for key in dated)
    recurs = any(first[key] and (cells[key].iloc[1:] == first[key]).sum() > 1 for key in words)
    return bool(words) and not recurs and any(rest[key].duplicated().any() for key in words)
