"""Finding the table in a sheet as people save it: its title rows, its header and its empty margins."""

import pandas as pd

from study.data.cells import is_number, type_columns
from study.data.limits import check_size
from study.data.sheet import HEAD_ROWS, Row, Sheet
from study.errors import InputError


def unnamed(count: int) -> list[str]:
    """Return the names of columns that have none."""
    return [f"column_{number}" for number in range(1, count + 1)]


def table_in(sheet: Sheet, lines: int = 0) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, with line numbers for an index, and notes on what was assumed."""
    source, (_, width) = sheet.source, sheet.regularity
    if width < 2:
        raise InputError(f"{source} holds no table. Separate its columns with commas, semicolons or tabs.")
    check_size(source, lines - 1, width - 1)
    skipped = [line for line, _ in titles(sheet.head, width)]
    notes = [f"Skipped line {line}, above the table." for line in skipped]
    blocks = list(sheet.blocks(max(skipped, default=0), width))
    if sum(map(len, blocks)) < 2:
        raise InputError(f"{source} has no rows of data. Check that it is the right file.")
    cells = pd.concat(blocks)
    cells = cells.loc[:, [bool(column.iloc[0] or (column != "").any()) for _, column in cells.items()]]
    if has_header(cells.iloc[: HEAD_ROWS + 1], cells):
        header = cells.iloc[0].tolist()
        cells = without_header(cells, header)
        cells.columns = [name or other for name, other in zip(header, unnamed(len(header)), strict=True)]
        if not header[0] and cells.iloc[:, 0].is_unique and cells.iloc[:, 0].str.isdigit().all():
            cells = cells.iloc[:, 1:]
            notes.append("Left out the unnamed first column, which numbers the rows.")
    else:
        cells.columns = unnamed(cells.shape[1])
        notes.append("The first row looks like data, so the columns are named column_1, column_2 and so on.")
    return type_columns(cells, source), notes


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


def has_header(head: pd.DataFrame, cells: pd.DataFrame) -> bool:
    """Say whether the first row names the columns."""
    first, rest = head.iloc[0], head.iloc[1:]
    numeric = set()
    for key, column in rest.items():
        if sum(map(is_number, column.tolist())) > len(column) / 2:
            if first[key] and not is_number(first[key], or_missing=True):
                return True
            numeric.add(key)
    if len(numeric) > 2 and first.tolist() == [str(number) for number in range(len(first))]:
        return True  # as pandas writes a table whose columns have no names
    words = [key for key in cells if key not in numeric]
    recurs = any(first[key] and (cells[key].iloc[1:] == first[key]).sum() > 1 for key in words)
    return bool(words) and not recurs and any(rest[key].duplicated().any() for key in words)
