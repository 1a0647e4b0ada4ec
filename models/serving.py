"""A bundle's model, for rows in memory: `models.load`, and what MLflow serves."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.bundle import SUMMARY, Bundle, BundleError
from models.claims.evidence import Answers
from models.claims.options import ClaimOptions
from models.errors import InputError, find_column
from models.gp.persistence import SavedGP
from models.stochastic.predictor import Predictor
from models.tabular.diagnostics import UnseenValues
from models.tabular.frames import as_frame, is_frame
from models.tabular.new_rows import Typist
from models.tabular.preprocessing import Preprocessing


def load(folder: str | os.PathLike[str]) -> "Classifier | Regressor":
    """Return the model in a bundle. It has `predict` and `summary_`. No code from the bundle is run."""
    bundle = Bundle.read(Path(folder))
    if bundle.changed:
        raise BundleError(f"{bundle.changed[0]} has changed since it was written")
    return Regressor(bundle) if bundle.kind == "regression" else Classifier.of(bundle)


class Classifier:
    """A certified classifier. A stochastic one draws afresh for each row, unless it has a `seed`."""

    def __init__(
        self,
        predictor: Predictor,
        classes: Sequence[Any] | NDArray[Any],
        summary: Mapping[str, Any],
        seed: int | None = None,
    ) -> None:
        self.classes_, self.summary_, self.seed, self._predictor = (
            np.asarray(classes),
            summary,
            seed,
            predictor,
        )
        self.preprocessing, self._fixed = predictor.preprocessing, summary.get("predictor") == "fixed"
        self._requirement = (
            ClaimOptions(**summary["asked"]).requirement(list(classes)) if self._fixed else None
        )
        self.abstains = self._requirement is not None and self._requirement.claim.kind == "error"

    @classmethod
    def of(cls, bundle: Bundle, seed: int | None = None) -> "Classifier":
        """Take it from a bundle."""
        if bundle.kind not in ("classification", "fixed"):
            raise InputError(f"this bundle is of the kind {bundle.kind!r}, which holds no classifier.")
        return cls(Predictor.from_files(bundle), bundle["data.json"]["labels"], bundle[SUMMARY], seed)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's label, or None where the model abstains."""
        return self.labels(self.answer(typed_rows(X, self.preprocessing))[0])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each label's probability, in the order of `classes_`. Those are not certified."""
        return self.answer(typed_rows(X, self.preprocessing))[1]

    def answer(self, table: pd.DataFrame, block: int = 0) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the places of the labels for rows that are already typed, and the probabilities."""
        if self._fixed:
            chances = self._predictor.chances(table)
            return Answers.of(chances, self._requirement).at(self.summary_["threshold"]), chances
        logits = self._predictor.logits(table, self.seed, block)
        return logits.argmax(1).numpy(), logits.double().softmax(1).numpy()

    def labels(self, places: NDArray[np.int64]) -> NDArray[Any]:
        """Return the labels at these places."""
        return (np.array([*self.classes_.tolist(), None], object) if self.abstains else self.classes_)[places]


class Regressor:
    """A Gaussian process, with the preprocessing of its table."""

    def __init__(self, bundle: Bundle) -> None:
        self.summary_, (self.preprocessing, saved) = bundle["fit.json"], SavedGP.in_bundle(bundle)
        self._model = saved.predictor()

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return each row's mean and, if asked, its standard deviation with the noise."""
        return self._model.predict(self.preprocessing.unscaled(typed_rows(X, self.preprocessing)), return_std)


def typed_rows(X: Any, preprocessing: Preprocessing) -> pd.DataFrame:
    """Find a model's columns by name, or in an array by place, and type them. Whatever is assumed is said."""
    if is_frame(X) and not isinstance((table := as_frame(X)).columns, pd.RangeIndex):
        names = list(map(str, table.columns))
        table = table.iloc[
            :, [names.index(find_column("X", names, n, "input")) for n in preprocessing.columns]
        ]
    else:
        table, layout = pd.DataFrame(X), preprocessing.layout or preprocessing.columns
        if table.shape[1] != len(layout):
            raise InputError(f"X has {table.shape[1]} columns, and the model learnt from {len(layout)}.")
        table = table.iloc[:, [layout.index(name) for name in preprocessing.columns]]
    if table.empty:
        raise InputError("X has no rows.")
    typist, unseen = Typist(preprocessing, "X, row"), UnseenValues(preprocessing)
    unseen.count(
        table := typist.type_all(table.set_axis(preprocessing.columns, axis=1).reset_index(drop=True))
    )
    for warning in (*typist.notes(), *unseen.warnings()):
        warnings.warn(warning, stacklevel=3)
    return table


class _Served:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        rows = pd.DataFrame(model_input) if isinstance(model_input, dict | list) else model_input
        if isinstance(self._model, Regressor):
            return pd.DataFrame(
                np.column_stack(self._model.predict(rows, True)), columns=["prediction", "std"]
            )
        return self._model.predict(rows)


def _load_pyfunc(folder: str) -> _Served:
    """MLflow looks for this name."""
    return _Served(folder)
