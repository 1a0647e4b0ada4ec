"""`boundlab certify` as a scikit-learn estimator."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted
from torch import nn

from boundlab.bounds import Certificate
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.ensemble.procedure import LEAST_ROWS
from boundlab.models.errors import as_arguments, in_python
from boundlab.models.files import path_of
from boundlab.models.pipelines import refuse_learning_steps
from boundlab.models.serving import SEEDED, Classifier
from boundlab.models.tabular.estimator_input import named_table, named_target, seed_of
from boundlab.models.tabular.fingerprint import fingerprint
from boundlab.models.tabular.schema import Schema
from study.data.dataset import Dataset, Description
from study.fit.certify import certify_table
from study.fit.options import CertifyOptions


@dataclass(repr=False, eq=False, kw_only=True)
class CertifiedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier with a bound on its error on new rows. See docs/how-to/certify.md.

    X is an array of numbers, or a DataFrame that may also hold text, dates and images, or a list of images.
    An image is a path, a file's bytes or a PIL image. Missing values are allowed.

    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = CertifiedClassifier(trials=1).fit(X, X[:, 0] > 0)
    >>> float(model.certificate_) < 0.2, model.predict([[2.0, 0.0]]).tolist()
    (True, [True])

    Args:
        confidence: The probability with which the certificate holds.
        minutes: The time to aim for. The search ends sooner when it stops gaining.
        trials: Run exactly this many and ignore the clock, so that the result depends on the seed alone.
        image_shape: (channels, height, width), where each row is a flat image.
        model: An `nn.Module` that returns logits, or a function that builds one, to use as the only member.
        preprocess: A scikit-learn transformer. A clone of it learns from prior rows alone.
        random_state: Fixes the split and the search. Another fit to the same table pays for this one.
        fresh_draws: Predict with new draws at every call, which is what the certificate covers. With False
            the same rows always get the same answers, and it holds only on average over `random_state`.
        predictor: "stochastic", or "fixed" for one that always gives a row the same answer. By default it is
            fixed only for claims beyond the error, for groups and for a back-test.
        claims, require, checks, by, gap, costs, group, independent: As for `boundlab.audit`.
        time: A column of X. The model then learns from the earlier rows, and is scored on the latest.
        runs: A folder for the ledger of attempts, the fits of an unfinished search, and MLflow's log. With
            None nothing is written, and only this process remembers its attempts.
        cluster: As for --cluster. The default starts no Ray.
        encoder: For images and free text: "auto", "none", or a pretrained network's name or folder.
    Attributes:
        result_: What the command prints. `summary_` is its JSON, and `claims_` a fixed predictor's claims.
        certificate_: `float(certificate_)` is the bound on the error. It is None if that was not claimed.
    """

    confidence: float = 0.965
    minutes: float = 5.0
    trials: int | None = None
    image_shape: tuple[int, int, int] | None = None
    model: nn.Module | Callable[..., nn.Module] | None = None
    random_state: Any = 0
    fresh_draws: bool = True
    predictor: str | None = None
    claims: Sequence[str] = ()
    require: str | Sequence[str] | None = None
    by: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    independent: bool = False
    checks: Sequence[str] = ()
    gap: Sequence[str] = ()
    costs: Sequence[str] = ()
    preprocess: Any = None
    runs: str | os.PathLike[str] | None = None
    cluster: str | None = "none"
    encoder: str | os.PathLike[str] = "auto"

    @in_python(seed="random_state")
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Search for a prior, learn the posterior and certify it. Any warnings are issued too."""
        refuse_learning_steps(self, "Pass that step as preprocess=, which learns from prior rows alone.")
        options, table = self._options(), self._table(X, reset=True)
        labels = named_target(self, y, table, classes=True, least=LEAST_ROWS)
        classes = np.unique(column_or_1d(y))
        schema, shape = Schema("X, row"), self._image_shape(table)
        table, reading = schema.apply(table)
        reading = replace(reading, encoder=None if self.encoder == "auto" else os.fspath(self.encoder))
        mark = fingerprint(table, labels, {})
        data = Description("table", mark, len(table), table.shape[1], len(classes), shape)
        asked = ClaimOptions.among(self.get_params(deep=False))
        self._certified, result = certify_table(Dataset(data, table, labels, reading=reading), options, asked)
        self.result_, self.summary_, evidence = result, result.summary, self._certified.evidence
        self.certificate_ = evidence if isinstance(evidence, Certificate) else self.summary_["certificate"]
        self.classes_, self.claims_ = classes, self.summary_.get("claims", [])
        cautions = [*schema.notes, *result.cautions]
        if not (self.fresh_draws or self.claims_):
            cautions.append(SEEDED.replace("give none", "leave fresh_draws=True"))
        for caution in cautions:
            warnings.warn(as_arguments(caution), stacklevel=3)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's label, or None where a requirement makes it abstain."""
        return self._classifier().predict(self._table(X, reset=False))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability under the weights that `predict` uses. It is not certified."""
        return self._classifier().predict_proba(self._table(X, reset=False))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the rows that it answers, as a requirement bounds it, or 0 if none."""
        said, y = self.predict(X), column_or_1d(y, warn=True)
        check_consistent_length(said, y, sample_weight)
        weights = np.where(pd.isna(said), 0, 1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(said == y, weights=weights)) if weights.any() else 0.0

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a bundle, for `boundlab.load` and the commands, to a folder that is absent or empty."""
        check_is_fitted(self, "certificate_")
        self._certified.bundle(self.result_.data).write(path_of(folder))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.predictor != "fixed"  # a row's draw depends on the rows beside it
        return tags

    def _classifier(self) -> Classifier:
        check_is_fitted(self, "certificate_")
        seed = None if self.fresh_draws else self.summary_["seed"]
        return Classifier(self._certified.predictor, self.classes_, self.summary_, seed)

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        return named_table(self, X, reset=reset, ensure_all_finite="allow-nan")

    def _options(self) -> CertifyOptions:
        if not (isinstance(self.confidence, Real) and 0 < self.confidence < 1):
            raise ValueError(f"confidence must be between 0 and 1, not {self.confidence!r}.")
        if self.predictor not in (None, "stochastic", "fixed"):
            raise ValueError(f"predictor must be None, 'stochastic' or 'fixed', not {self.predictor!r}.")
        if not (isinstance(self.minutes, Real) and 0 < self.minutes < math.inf):
            raise ValueError(f"minutes must be above 0, not {self.minutes!r}.")
        if not (self.trials is None or (isinstance(self.trials, Integral) and self.trials >= 1)):
            raise ValueError(f"trials must be None or a whole number, at least 1, not {self.trials!r}.")
        return CertifyOptions(
            minutes=self.minutes,
            seed=seed_of(self.random_state),
            runs=path_of(self.runs),
            trials=self.trials,
            predictor=self.predictor,
            model=self.model,
            preprocess=self.preprocess,
            cluster=self.cluster,
        )

    def _image_shape(self, table: pd.DataFrame) -> tuple[int, int, int] | None:
        shape: Any = self.image_shape and tuple(map(int, self.image_shape))
        if shape and (len(shape) != 3 or min(shape) < 1 or math.prod(shape) != table.shape[1]):
            raise ValueError(f"image_shape must be (channels, height, width), with {table.shape[1]} pixels.")
        return shape
