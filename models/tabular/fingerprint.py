"""What tells a table, or one of its rows, from every other."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.tabular.columns import instants, is_date


def fingerprint(columns: list[pd.Series], types: dict[str, str]) -> str:
    """Hash names and values, but not how they are stored: a table is the same in any file format."""
    hashed = hashlib.sha256(json.dumps(types, sort_keys=True).encode() if types else b"")
    for column in columns:
        hashed.update(json.dumps([column.name, len(column)]).encode())
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
            hashed.update(column.to_numpy().astype("<f8").data)
        elif pd.api.types.is_numeric_dtype(column):
            plain = (
                column.to_numpy() if column.dtype == np.float64 else column.to_numpy("<f8", na_value=np.nan)
            )
            values = plain + 0.0  # adding zero turns -0.0 into 0.0
            values[np.isnan(values)] = np.nan
            hashed.update(values.tobytes())
        elif is_date(column):
            hashed.update(b"dates" + instants(column).to_numpy().astype("<i8").tobytes())
        else:
            codes, distinct = pd.factorize(column.astype("string"))
            quoted = np.array([*map(json.dumps, distinct.tolist()), "null"], object)
            hashed.update(f"[{', '.join(quoted[codes].tolist())}]".encode())
    return hashed.hexdigest()


def json_labels(classes: NDArray[Any]) -> list[Any]:
    """Return labels as a bundle lists them."""
    return [label if isinstance(label, int | float) else str(label) for label in classes.tolist()]


def describe_table(inputs: pd.DataFrame, target: pd.Series, labels: Sequence[Any]) -> dict[str, Any]:
    """Say which table in memory a bundle is about, so that a file of it can be checked."""
    return {
        "name": "table",
        "fingerprint": fingerprint([*(column for _, column in inputs.items()), target], {}),
        "rows": len(inputs),
        "columns": inputs.shape[1],
        "image_shape": None,
        "target": target.name,
        "target_position": None,
        "labels": list(labels),
    }
