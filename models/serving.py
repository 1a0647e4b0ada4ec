"""A bundle's model, for rows in memory: `boundlab.load`, and what MLflow serves."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.bundle import Bundle
from boundlab.models.claims.evidence import Answers
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.estimator import ESTIMATOR, Estimator, Quantities
from boundlab.models.files import path_of
from boundlab.models.gp.served import Regressor
from boundlab.models.results import Result
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.pictures import PictureReader

SEEDED = (
    "With a seed, a row that is asked alone always meets the same draw. The certificate then holds only on "
    "average over seeds, and not for this one. To serve, give none."
)


def load(folder: str | os.PathLike[str], trust: Sequence[str] = ()) -> "Classifier | Regressor | Quantities":
    """Return the model in a bundle. No code from the bundle is run.

    It has `predict` and `summary_`. Rows are a DataFrame, a dict of columns, a dict for one row or a list of
    those, all read by name; or an array, read by place. `trust` names the types or packages, beyond
    scikit-learn's, that a tuned estimator may be built from.

    >>> import tempfile
    >>> from boundlab import GPRegressor
    >>> hours = pd.DataFrame({"hours": np.linspace(0, 3, 30)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     GPRegressor(independent=True).fit(hours, 2 * hours["hours"]).save(folder)
    ...     model = load(folder)
    >>> model.predict({"hours": 1.5}).round(1).tolist()
    [3.0]
    """
    bundle = Bundle.read_unchanged(path_of(folder))
    return model_in(bundle, trust=[trust] if isinstance(trust, str) else trust)


def model_in(
    bundle: Bundle, seed: int | None = None, trust: Sequence[str] = ()
) -> "Classifier | Regressor | Quantities":
    """Return the model of a bundle that has been read."""
    if bundle.kind == "tuned" and "labels" not in bundle["data.json"]:
        return Quantities(Estimator.from_files(bundle, trust), bundle.summary, bundle)
    return Regressor(bundle) if bundle.kind == "regression" else Classifier.of(bundle, seed, trust)


class Classifier:
    """A certified classifier. A stochastic one draws afresh for each row, unless it has a `seed`.

    Seeded answers repeat, but the certificate covers them only on average over seeds. `bundle` is the one
    that it was loaded from, if any.
    """

    bundle: Bundle | None = None

    def __init__(
        self,
        predictor: Predictor | Estimator,
        classes: Sequence[Any] | NDArray[Any],
        summary: Mapping[str, Any],
        seed: int | None = None,
    ) -> None:
        self.classes_, self.summary_ = np.asarray(classes), summary
        self.seed, self._predictor = seed, predictor
        self.preprocessing, self._fixed = predictor.preprocessing, "claims" in summary
        self._requirement = (
            ClaimOptions(**summary["asked"]).requirement(list(classes)) if self._fixed else None
        )
        self.abstains = self._requirement is not None and self._requirement.measure.label is None

    @classmethod
    def of(cls, bundle: Bundle, seed: int | None = None, trust: Sequence[str] = ()) -> "Classifier":
        """Take it from a bundle."""
        if bundle.kind not in ("classification", "fixed", "tuned"):
            raise InputError(f"this bundle is of the kind {bundle.kind!r}, which holds no classifier.")
        is_own = ESTIMATOR not in bundle.files
        predictor = Predictor.from_files(bundle) if is_own else Estimator.from_files(bundle, trust)
        made = cls(predictor, bundle["data.json"]["labels"], Result.of(bundle).summary, seed)
        made.bundle = bundle
        return made

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's label, or None where the model abstains."""
        return self.labels(self.answer(typed_rows(X, self.preprocessing))[0])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each label's probability, in the order of `classes_`. Those are not certified."""
        return self.answer(typed_rows(X, self.preprocessing))[1]

    def answer(self, table: pd.DataFrame, block: int = 0) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the places of the labels for rows that are already typed, and the probabilities."""
        if isinstance(self._predictor, Estimator):
            usual, chances = self._predictor.said(table)
        elif self._fixed:
            usual, chances = None, self._predictor.chances(table)
        else:
            logits = self._predictor.logits(table, self.seed, block)
            return logits.argmax(1).numpy(), logits.double().softmax(1).numpy()
        return Answers.of(chances, self._requirement, usual).at(self.summary_["threshold"]), chances

    def answer_table(
        self, table: pd.DataFrame, block: int = 0, *, probabilities: bool = False
    ) -> pd.DataFrame:
        """Return `prediction` for rows that are already typed and, if asked, a column for each label."""
        places, chances = self.answer(table, block)
        found = pd.DataFrame({"prediction": pd.Series(self.labels(places).tolist(), dtype=object)})
        names = [f"probability_{label}" for label in self.classes_]
        return found.join(pd.DataFrame(chances, columns=names)) if probabilities else found

    def labels(self, places: NDArray[np.int64]) -> NDArray[Any]:
        """Return the labels at these places."""
        return (np.array([*self.classes_.tolist(), None], object) if self.abstains else self.classes_)[places]


class _Served:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        if self._model.preprocessing.of_kind("image"):  # a request must not name this machine's files
            model_input = typed_rows(model_input, self._model.preprocessing, PictureReader(()))
        if not isinstance(self._model, Classifier):
            return self._model.predict_table(model_input)
        return self._model.predict(model_input)


def _load_pyfunc(folder: str) -> _Served:
    """MLflow looks for this name."""
    return _Served(folder)
