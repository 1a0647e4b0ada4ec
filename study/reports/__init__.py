"""Tables and figures, each described once.

`render` writes them as files, and the dashboard lays them out. `render/folder.py` lists the reports that a
study file may name. Each takes `(results, runs)`, where `runs` are the finished runs at one scale, and
returns a list of tables and pictures.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    """A table. `name` names its files. Its cells are text or numbers, and its index is not shown."""

    name: str
    caption: str
    cells: pd.DataFrame
