"""The priors paper's own numbers, and what is known to be wrong with them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml


@dataclass(frozen=True)
class Published:
    """One of its tables. `values` maps data set and row to a value for each of `columns`."""

    columns: list[str]
    values: dict[str, dict[str, list[float | None]]]
    errata: tuple[dict[str, Any], ...] = ()

    def value(self, dataset: str, row: str, column: str) -> float | None:
        """Return a cell, or None where the paper has none."""
        values = self.values.get(dataset, {}).get(row)
        return values[self.columns.index(column)] if values else None

    def erratum(self, dataset: str, row: str, column: str) -> str | None:
        """Say what is wrong with a cell, if anything."""
        if self.value(dataset, row, column) is None:
            return None
        for entry in self.errata:
            here = entry.get("dataset", dataset) == dataset and row in entry.get("rows", [row])
            if here and column in entry["columns"]:
                return entry["text"]
        return None


@cache
def published(table: str) -> Published:
    """Return the table of that name, such as "table2"."""
    return Published(**yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[table])
