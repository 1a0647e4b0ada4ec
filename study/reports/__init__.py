"""Tables and figures.

A study file names its report as MODULE.FUNCTION, or as MODULE for its function `build`. That takes
`(results, runs)`, where `runs` are the finished runs at one scale, and returns a list of tables and pictures.
`render` writes each in every format.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """A table. `name` names its files. Its cells are text or numbers, and its index is not shown."""

    name: str
    caption: str
    cells: pd.DataFrame


@dataclass(frozen=True)
class Picture:
    """A figure. `name` names its files."""

    name: str
    caption: str
    figure: Figure
