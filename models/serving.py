"""A bundle's model, for rows in memory: `boundlab.load`, and what MLflow serves."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.claims.evidence import Answers
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.gp.methods import far_outside
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.new_rows import typed_rows


def load(folder: str | os.PathLike[str]) -> "Classifier | Regressor":
    """Return the model in a bundle. It has `predict` and `summary_`. No code from the bundle is run."""
    bundle = Bundle.read_unchanged(Path(folder))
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
        self._model = cache(saved.predictor)  # late, so that bad rows are refused first

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return each row's mean and, if asked, its standard deviation with the noise."""
        found = self.predict_table(X)
        return (
            (found["prediction"].to_numpy(), found["std"].to_numpy())
            if return_std
            else found["prediction"].to_numpy()
        )

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `prediction` and `std`, and `lower` and `upper` where a coverage is promised."""
        found, far = self.answer(typed_rows(X, self.preprocessing))
        if far:
            warnings.warn(far_outside(far, len(found)), stacklevel=2)
        return found

    def answer(self, table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
        """Return that for rows that are already typed, and how many lie far outside the training rows."""
        rows = self.preprocessing.unscaled(table)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            means, deviations = self._model().predict(rows, return_std=True)
        found = pd.DataFrame({"prediction": means, "std": deviations})
        if (factor := self.summary_.get("interval_factor")) is not None:
            found = found.assign(lower=means - factor * deviations, upper=means + factor * deviations)
        return found, self._model().rows_far_outside(rows)


class _Served:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        rows = pd.DataFrame(model_input) if isinstance(model_input, dict | list) else model_input
        if isinstance(self._model, Regressor):
            return self._model.predict_table(rows)
        return self._model.predict(rows)


def _load_pyfunc(folder: str) -> _Served:
    """MLflow looks for this name."""
    return _Served(folder)
