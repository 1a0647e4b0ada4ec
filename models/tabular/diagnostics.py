"""What a model's table shows that must go wherever its result goes."""

import numpy as np
import pandas as pd

from boundlab.models.errors import listed
from boundlab.models.tabular.columns import row_numbers
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Positions, Split

_ROWS, _COLUMNS = 5000, 600  # enough to see row numbers


def column_warnings(table: pd.DataFrame, preprocessing: Preprocessing) -> list[str]:
    """Name the columns that the model does not see, and row numbers that it was made to keep."""
    used = table.rename(columns=str)[preprocessing.columns[:_COLUMNS]].iloc[:_ROWS]
    if not (numbering := row_numbers(used)):
        return preprocessing.left_out()
    return [
        *preprocessing.left_out(),
        f"The model learnt from the row numbers in {listed(numbering)}. New rows will have other numbers, "
        "and the certificate does not cover those. Remove the column.",
    ]


def repeated_rows(table: pd.DataFrame, labels: Positions, preprocessing: Preprocessing, split: Split) -> int:
    """Count the certification rows that have the inputs and the label of one of the prior's rows."""
    used = table.rename(columns=str)[preprocessing.columns]
    rows = pd.util.hash_pandas_object(used, index=False).to_numpy() + labels.astype(np.uint64)
    return int(np.isin(rows[split.certification], rows[split.seen_by_prior]).sum())
