"""What reading a file gives."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass
class Contents:
    """A file's table, and what else the file says.

    Attributes:
        notes: What was assumed.
        warnings: Which rows were left out.
        cells: The table as it was typed, where the file holds text.
        date_orders: The columns whose dates were read day-first or month-first.
    """

    table: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cells: pd.DataFrame | None = None
    date_orders: dict[str, str] = field(default_factory=dict)
    image_shape: tuple[int, int, int] | None = None
    test_rows: int | None = None
