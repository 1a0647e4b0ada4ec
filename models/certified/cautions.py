"""Signs that a certificate says less than it seems to. They read the whole table, and decide nothing."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.columns import is_date, is_numeric
from models.preprocessing import Preprocessing
from models.split import Positions

_ROWS, _COLUMNS = 5000, 600  # enough to see an order
_GROUP_NAME = re.compile(
    r"(?i:(.*[\W_])?id|(subject|patient|participant|person|user|customer|client|household|group|session|site"
    r"|device|hospital|school|store|account)([\W_]?(id|no|nr|number|name|key))?)|.*[a-z](Id|ID)"
)


def cautions(
    table: pd.DataFrame, labels: Positions, preprocessing: Preprocessing, summary: Mapping[str, Any]
) -> list[str]:
    """Return a few sentences for each reason to be careful."""
    found = []
    if summary["certificate"] >= summary["majority_error"]:
        found.append("The certificate is no better than always answering the most common class.")
    if sign := _order(table, labels, preprocessing):
        found.append(
            f"The rows look ordered in time or grouped: {sign}. The certificate is then about a row drawn at "
            "random from a table like this one, not about the future or a new group."
        )
    if name := next((name for name, column in table.items() if _is_group(str(name), column)), None):
        found.append(
            f"The rows look grouped by {name!r}. The certificate is about further rows from these groups, "
            "not from new ones. For those, keep one row of each group."
        )
    return found


def _order(table: pd.DataFrame, labels: Positions, preprocessing: Preprocessing) -> str | None:
    for name, column in table.items():
        if is_date(column) and column.nunique() > 2:
            dates = column.dropna()
            if dates.is_monotonic_increasing or dates.is_monotonic_decreasing:
                return f"they are sorted by the dates in {name!r}"
    middle = slice(max(0, len(table) - _ROWS) // 2, (len(table) + _ROWS) // 2)
    x, y = preprocessing(table.iloc[middle]), labels[middle]
    chance = 5 / math.sqrt(len(y))
    likeness = _likeness(x[:, :: math.ceil(x.shape[1] / _COLUMNS)], y)
    if len(likeness) and (likeness.max() > max(0.5, chance) or likeness.mean() > max(0.15, chance)):
        return "neighbouring rows have similar inputs"
    changes, expected = np.count_nonzero(np.diff(y)), len(y) - (np.bincount(y) ** 2).sum() / len(y)
    is_sorted = changes <= 2 * len(np.unique(y))  # which tables often are, and is harmless
    if not is_sorted and changes < min(0.7 * expected, expected - 5 * math.sqrt(expected)):
        return "their labels come in runs"
    return None


def _likeness(x: NDArray[np.float32], y: Positions) -> NDArray[np.float64]:
    """Return each column's rank correlation with the next row, beyond what sharing a label explains."""
    ranks = pd.DataFrame(x).rank(pct=True)
    centred = (ranks - ranks.groupby(y).transform("mean")).to_numpy()
    centred = centred[:, centred.var(0) > 0.01]  # in a nearly constant column, chance can look like order
    return (centred[1:] * centred[:-1]).mean(0) / centred.var(0)


def _is_group(name: str, column: pd.Series) -> bool:
    named = bool(_GROUP_NAME.fullmatch(name))
    if not named and (is_numeric(column) or is_date(column)):
        return False
    values = column.nunique()
    return (5 if named else max(100, len(column) / 50)) <= values <= column.count() / 2
