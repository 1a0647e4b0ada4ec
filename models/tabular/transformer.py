"""A user's scikit-learn transformer, between a table's typed columns and their encoders."""

import base64
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from boundlab.models import trust
from boundlab.models.errors import InputError, listed
from boundlab.models.tabular.columns import LOST_IN_CSV, as_cells, instants, numbers, texts
from boundlab.models.tabular.refusals import in_parts


@dataclass(frozen=True, eq=False)
class Transformer:
    """A fitted transformer, and the kind of each column that it is given.

    One that is left out, such as a row number, is all zeros, so that steps which name it still work.
    `categorical` are the columns that it first met as pandas categories, by which it may select them.
    """

    fitted: Any
    kinds: dict[str, str]
    categorical: list[str]

    @classmethod
    def fit(cls, transformer: Any, table: pd.DataFrame, labels: Any, kinds: dict[str, str]) -> Self:
        """Fit a clone to these rows alone."""
        from sklearn.base import clone

        if not (hasattr(transformer, "fit") and hasattr(transformer, "transform")):
            raise InputError("preprocess must be a scikit-learn transformer, with fit and transform.")
        made = cls(clone(transformer), kinds, [name for name in kinds if table[name].dtype == "category"])
        given = made._given(table)
        made.fitted.fit(given, labels)
        together = made._transform(given.iloc[:64])
        alone = pd.concat([made(table.iloc[[row]]).reindex(columns=together.columns) for row in (0, 1)])
        try:
            pd.testing.assert_frame_equal(
                alone.set_axis([0, 1]), together[:2], check_dtype=False, check_categorical=False, atol=1e-5
            )
        except AssertionError:
            raise InputError(
                "preprocess gives a row other values alone than among others, so no certificate would hold "
                "for it. Use a transformer that learns in fit, and only applies that in transform."
            ) from None
        return made

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        """Transform the rows. One that the transformer refuses is left out; the index shows the places."""
        given = self._given(table)
        found = [each for _, each in in_parts(lambda rows: self._transform(given[rows]), 0, len(given))]
        parts = [each for each in found if not isinstance(each, str)]
        if refusals := [each for each in found if isinstance(each, str)]:
            warnings.warn(
                f"preprocess refuses {len(refusals):,} of {len(table):,} rows, whose inputs are read as "
                f"missing: {refusals[0]}",
                stacklevel=2,
            )
        return pd.concat(parts) if parts else pd.DataFrame()

    def to_json(self) -> dict[str, Any]:
        """Return it with no pickle and no code, or raise InputError."""
        if others := trust.untrusted(stored := trust.dumps(self.fitted, "preprocess")):
            raise InputError(
                f"preprocess holds {listed(others)}, which a bundle cannot, since it runs no code of its "
                "own. Build it from scikit-learn's transformers and NumPy's elementwise functions."
            )
        text = base64.b64encode(stored).decode()
        return {"skops": text, "kinds": self.kinds, "categorical": self.categorical}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Undo `to_json`. A type that is not trusted raises ValueError, and is never built."""
        try:
            fitted = trust.loads(base64.b64decode(content["skops"]), "its transformer")
        except trust.UntrustedError as error:
            raise ValueError(f"its transformer cannot be loaded: Untrusted types: {error.types}") from None
        return cls(fitted, content["kinds"], content["categorical"])

    def _given(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give each kind one form, whatever type or file held it."""
        numeric = [name for name, kind in self.kinds.items() if kind == "number"]
        others = {}
        for name, kind in self.kinds.items():
            if kind == "date":
                others[name] = instants(table[name])
            elif kind == "left out":
                others[name] = pd.Series(0.0, table.index)
            elif kind != "number":
                absent = texts(table[name]).fillna("?").isin(["?", *LOST_IN_CSV])
                cells = as_cells(table[name]).mask(absent, "" if kind == "text" else None)
                others[name] = cells.astype("category") if name in self.categorical else cells
        parts = [pd.DataFrame(numbers(table[numeric]), table.index, numeric), pd.DataFrame(others)]
        return pd.concat(parts[: 1 + bool(others)], axis=1)[list(self.kinds)].reset_index(drop=True)

    def _transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        found = self.fitted.transform(rows)
        table = pd.DataFrame(found.toarray() if hasattr(found, "toarray") else found).infer_objects()
        names = [f"output {place}" for place in range(table.shape[1])]
        return table.set_axis(names, axis=1).set_axis(rows.index).replace([np.inf, -np.inf], np.nan)
