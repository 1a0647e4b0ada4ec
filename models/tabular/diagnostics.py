"""Signs that a certificate says less than it seems to. They read the whole table, and decide nothing."""

import math
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.errors import listed
from boundlab.models.tabular.columns import is_date, is_numeric, row_numbers
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Positions, Split

_NOTABLE_REPEATS = 0.01  # of the certification rows
_ROWS, _COLUMNS = 5000, 600  # enough to see an order
_GROUP_NAME = re.compile(
    r"(?i:(.*[\W_])?id|(subject|patient|participant|person|user|customer|client|household|group|session|site"
    r"|device|hospital|school|store|account)([\W_]?(id|no|nr|number|name|key))?)|.*[a-z](Id|ID)"
)


class Diagnostics:
    """What a labelled table shows against the independence of its rows, if the result takes them as `iid`."""

    def __init__(
        self, table: pd.DataFrame, labels: Positions, preprocessing: Preprocessing, *, iid: bool = True
    ) -> None:
        self._warnings = [
            *preprocessing.left_out(),
            *(_dependence(table, labels, preprocessing) if iid else []),
        ]
        used = table.rename(columns=str)[preprocessing.columns]
        if numbering := row_numbers(used.iloc[:_ROWS, :_COLUMNS]):
            self._warnings.append(
                f"The model learnt from the row numbers in {listed(numbering)}. New rows will have other "
                "numbers, and the certificate does not cover those. Remove the column."
            )
        self._rows = pd.util.hash_pandas_object(used, index=False).to_numpy() + labels.astype(np.uint64)

    def repeated_rows(self, split: Split) -> int:
        """Count the certification rows that have the inputs and the label of one of the prior's rows."""
        return int(np.isin(self._rows[split.certification], self._rows[split.seen_by_prior]).sum())

    def warnings(self, split: Split) -> list[str]:
        """Return a few sentences for each reason to be careful."""
        repeated, rows = self.repeated_rows(split), len(split.certification)
        if not repeated or repeated < _NOTABLE_REPEATS * rows:
            return list(self._warnings)
        return [
            *self._warnings,
            f"{repeated:,} of the {rows:,} certification rows ({repeated / rows:.0%}) repeat a row that the "
            "prior learnt from. That is harmless if new rows repeat these as often. If the rows were copied "
            "or oversampled, the certificate is too low: remove the copies.",
        ]


def copied_rows(table: pd.DataFrame, labels: Positions) -> list[str]:
    """Return the signs of dependent rows that a table shows with no model: copies, and groups."""
    measured = [name for name, column in table.items() if column.nunique() > min(50, len(column) / 10)]
    copies = int(table.assign(**{"\0": labels}).duplicated().sum()) if len(measured) > 1 else 0
    warning = (
        f"{copies:,} of the {len(table):,} rows repeat another. If they were copied, the bounds are too "
        "tight."
    )
    return [warning] * (copies > 5 * _NOTABLE_REPEATS * len(table)) + _grouped(table)


def _dependence(table: pd.DataFrame, labels: Positions, preprocessing: Preprocessing) -> list[str]:
    found = []
    if sign := _order(table, labels, preprocessing):
        found.append(
            f"The rows look ordered in time or grouped: {sign}. The certificate is then about a row drawn at "
            "random from a table like this one, not about the future or a new group."
        )
    return found + _grouped(table)


def _grouped(table: pd.DataFrame) -> list[str]:
    name = next((name for name, column in table.items() if _is_group(str(name), column)), None)
    return [
        f"The rows look grouped by {name!r}. The certificate is about further rows from these groups, not "
        "from new ones. For those, give --group to certify or audit."
    ] * bool(name)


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
