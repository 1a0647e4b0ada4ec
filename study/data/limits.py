"""The largest table that is read whole. Files are measured before they are parsed, where they allow it."""

from boundlab.models.errors import InputError

MOST_ROWS = 10_000_000
MOST_COLUMNS = 200_000
MOST_CELLS = 1_000_000_000
MOST_BYTES = 4_000_000_000
MOST_CHARACTERS = 10_000_000
"""In one cell."""
LONGEST_LINE = 2**26


def check_size(source: object, rows: int = 0, columns: int = 0, unpacked: int = 0) -> None:
    """Refuse a table that is known to have at least these rows, columns and bytes, if that is too many.

    `columns` leaves out the target, whose cells count all the same.
    """
    fewer = "Take a random sample of the rows"
    for count, most, what, advice in (
        (columns, MOST_COLUMNS, "columns", "Keep fewer columns, or smaller images"),
        (rows, MOST_ROWS, "rows", fewer),
        (rows * (columns + 1), MOST_CELLS, "cells", f"{fewer}, or keep fewer columns"),
        (unpacked, MOST_BYTES, "bytes when it is unpacked", fewer),
    ):
        if count > most:
            raise InputError(f"{source} has more than {most:,} {what}, which is the limit. {advice}.")
