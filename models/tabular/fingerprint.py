"""What tells a table, or one of its rows, from every other."""

import hashlib
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boundlab.models.tabular.columns import instants, is_date, numeric_blocks

_STEP = 2**16  # values, which fit the processor's cache
_UNESCAPED = bytes(code for code in range(32, 127) if chr(code) not in '"\\')


def fingerprint(inputs: pd.DataFrame, target: pd.Series, types: dict[str, str]) -> str:
    """Hash names and values, but not how they are stored: a table is the same in any file format."""
    hashed = hashlib.sha256(json.dumps(types, sort_keys=True).encode() if types else b"")
    for name, column in chain(_columns(inputs), [(target.name, target)]):
        hashed.update(json.dumps([name, len(column)]).encode())
        if isinstance(column, np.ndarray) or pd.api.types.is_numeric_dtype(column):
            plain = column if isinstance(column, np.ndarray) else column.to_numpy("<f8", na_value=np.nan)
            for start in range(0, len(plain), _STEP):
                values = plain[start : start + _STEP] + 0.0  # adding zero turns -0.0 into 0.0
                values[np.isnan(values)] = np.nan
                hashed.update(values.data)
        elif is_date(column):
            hashed.update(b"dates" + instants(column).to_numpy().astype("<i8").tobytes())
        else:
            texts = column.astype("string")
            for start in range(0, len(texts), _STEP):
                hashed.update((b", " if start else b"[") + _as_json(texts.iloc[start : start + _STEP]))
            hashed.update(b"]" if len(texts) else b"[]")
    return hashed.hexdigest()


def _as_json(texts: pd.Series) -> bytes:
    """Return what `json.dumps` makes of texts inside a list, many times faster."""
    if not texts.hasnans:
        whole = pa.LargeListArray.from_arrays([0, len(texts)], pa.table({"": texts})[0].combine_chunks())
        joined = pc.binary_join(whole, pa.scalar('", "', whole.type.value_type))[0].as_buffer().to_pybytes()
        if len(joined.translate(None, _UNESCAPED)) == 2 * (len(texts) - 1):  # only the quotes between them
            return b'"' + joined + b'"'
    codes, distinct = pd.factorize(texts)
    quoted = np.array([*map(json.dumps, distinct.tolist()), "null"], object)
    return ", ".join(quoted[codes].tolist()).encode()


def _columns(table: pd.DataFrame) -> Iterator[tuple[Any, Any]]:
    """Yield numbers as plain arrays, since a Series of each column is slow in a wide table."""
    numbers = (values for _, block in numeric_blocks(table) for values in block.T)
    for place, (name, kind) in enumerate(table.dtypes.items()):
        yield name, next(numbers) if kind.kind in "biuf" else table.iloc[:, place]


def json_labels(classes: NDArray[Any]) -> list[Any]:
    """Return labels as a bundle lists them."""
    return [label if isinstance(label, int | float) else str(label) for label in classes.tolist()]


def describe_table(inputs: pd.DataFrame, target: pd.Series) -> dict[str, Any]:
    """Say which table in memory a bundle is about, so that a file of it can be checked."""
    return {
        "name": "table",
        "fingerprint": fingerprint(inputs, target, {}),
        "rows": len(inputs),
        "columns": inputs.shape[1],
        "image_shape": None,
        "target": target.name,
        "target_position": None,
    }
