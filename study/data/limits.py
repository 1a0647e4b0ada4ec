"""The largest table that is read whole. Files are measured before they are parsed, where they allow it."""

from study.errors import InputError

MOST_ROWS = 10_000_000
MOST_COLUMNS = 200_000
MOST_CELLS = 1_000_000_000


def check_size(source: object, rows: int = 0, columns: int = 0) -> None:
    """Refuse a table that is known to have at least these rows and columns, if that is too many."""
    for count, most, what, advice in (
        (columns, MOST_COLUMNS, "columns", "Keep fewer columns, or smaller images"),
        (rows, MOST_ROWS, "rows", "Take a random sample of the rows"),
        (rows * columns, MOST_CELLS, "cells", "Take a random sample of the rows, or keep fewer columns"),
    ):
        if count > most:
            raise InputError(f"{source} has more than {most:,} {what}, which is the limit. {advice}.")
