"""Categories."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import model_validator

from boundlab.models.errors import listed
from boundlab.models.tabular.columns import LOST_IN_CSV, category_codes, texts
from boundlab.models.tabular.encoders.base import Encoder, Task
from boundlab.models.tabular.encoders.numbers import CONSTANT

_MOST = 100  # rarer ones are treated as unseen


class Categories(Encoder):
    """An input for each common category, ignoring letter case. A missing or unseen one is all zeros.

    Attributes:
        gap: The category, such as "na" or "none", that stands for all of `LOST_IN_CSV` and for a missing
            value. A server cannot tell those apart, so the model that is certified must not either.
        by_value: Whether the text 1.0 is the category 1. Formats 1 and 2 were certified without that.
    """

    kind, rank = "category", 1

    categories: list[str]
    gap: str | None = None
    by_value: bool = True

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if len(set(self.categories)) < len(self.categories) or self.gap not in (None, *self.categories):
            raise ValueError("its categories repeat, or lack one")
        return self

    @classmethod
    def fit(cls, table: pd.DataFrame, task: Task) -> Self:
        """Keep the most common categories."""
        common = texts(table.iloc[:, 0]).value_counts().index[:_MOST].tolist()
        gap = next((text for text in common if text in task.gaps), None)
        kept = sorted(text for text in common if text == gap or text not in task.gaps)
        return cls(columns=list(table.columns), categories=kept, gap=gap)

    @classmethod
    def findings(cls, table: pd.DataFrame) -> dict[str, list[str]]:
        """Name the columns, and those that have one category, too many, or several words for a gap."""
        seen = {name: set(texts(_distinct(column)).fillna("").tolist()) for name, column in table.items()}
        return {
            CONSTANT: [name for name, each in seen.items() if len(each) == 1],
            "Text becomes categories, and a missing or unseen one is none of them": list(seen),
            f"Only the {_MOST} most common categories are kept": [
                name for name, each in seen.items() if len(each - {""}) > _MOST
            ],
            "Empty cells and words such as NA and None are one category, as a server reads them alike": [
                name for name, each in seen.items() if len(each & {"", *LOST_IN_CSV}) > 1
            ],
        }

    def encode(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        """Mark each row's category."""
        return self._codes(table[self.columns[0]])[:, None] == np.arange(len(self.categories))

    def unseen(self, table: pd.DataFrame) -> tuple[pd.Series, str] | None:
        """Return the cells of other categories."""
        cells = table[self.columns[0]]
        if (cells := cells[self._codes(cells) < 0]).empty:
            return None
        known = f"The model knows {listed(self.categories) or 'none'}."
        return cells[~texts(cells).fillna("?").eq("?").to_numpy(bool)], known

    def _codes(self, column: pd.Series) -> NDArray[np.intp]:
        codes = category_codes(column, self.categories, by_value=self.by_value)
        if self.gap:
            codes[texts(column).fillna(self.gap).isin(LOST_IN_CSV)] = self.categories.index(self.gap)
        return codes


def _distinct(column: pd.Series) -> pd.Series:
    return column if column.dtype == object else pd.Series(column.unique())
