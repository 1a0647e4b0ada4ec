"""What reading a file gives."""

from dataclasses import dataclass, field

import pandas as pd

from boundlab.models.tabular.reading import Reading


@dataclass
class Contents:
    """A file's table, and what else the file says.

    Attributes:
        notes: What was assumed.
        warnings: Which rows were left out.
        where, written, wary: For typing it: `Schema` calls these where, cells and wary.
        target: The column to predict, its place among all columns, and its cells as they were typed.
    """

    table: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    where: str = "data row"
    written: bool = False
    wary: bool = False
    reading: Reading = field(default_factory=Reading)
    target: tuple[int, pd.Series] | None = None
    image_shape: tuple[int, int, int] | None = None
    test_rows: int | None = None
