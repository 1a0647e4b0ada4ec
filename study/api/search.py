"""`boundlab tune` as a scikit-learn estimator."""

import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from rich.console import Console
from rich.progress import Progress
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.metrics import get_scorer, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError, as_arguments, in_python
from boundlab.models.estimator import Quantities, Shape
from boundlab.models.files import path_of
from boundlab.models.pipelines import refuse_learning_steps
from boundlab.models.serving import Classifier
from boundlab.models.tabular.estimator_input import named_table, named_target, seed_of
from boundlab.models.tabular.fingerprint import fingerprint
from boundlab.models.tabular.frames import is_frame
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.schema import Schema
from boundlab.models.tuning.procedure import LEAST_ROWS, Tuning, predicts_classes
from boundlab.models.tuning.race import TRIALS
from study.data.dataset import Dataset, Description
from study.fit.options import TuneOptions
from study.fit.tune import tune_table
from study.tracking.records import TrialRecord

_GROUPS = "groups"


def _winner_has(method: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)


@dataclass(repr=False, eq=False)
class CertifiedSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Tune a classifier or a regressor, and bound how well the winner does. See docs/how-to/tune.md.

    Give it all of the rows. It holds some out, and neither the search nor the winner learns from those.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> search = CertifiedSearchCV(LogisticRegression(), {"C": [0.1, 10]}).fit(X, X[:, 0] > 0)
    >>> float(search.certificate_) < 0.1, search.predict([[2.0, 0.0]]).tolist()
    (True, [True])

    Args:
        param_distributions: Each parameter's list, range such as {"low": 1, "high": 9}, or SciPy's or
            Optuna's distribution. Or a list of such spaces.
        n_trials, n_iter: Two names for the number of candidates, 60 by default. The defaults are the first.
        minutes: Start trials for this long instead.
        scoring, refit, cv: As for `RandomizedSearchCV`. With no `scoring`, claims choose one that suits them.
        n_jobs: Any but None and 1 uses the other cores, if the search is long enough to gain by that.
        cluster: As for --cluster.
        verbose: Print each trial. Otherwise a terminal or a notebook shows a bar.
        random_state: Fixes the split, the search, and any `random_state` of the estimator that is None.
        claims, require, checks, by, gap, costs, cap, group, time, independent: As for `boundlab.audit`.
        coverage: For a regressor, the share of new rows that the intervals of `predict_table` must hold.
        runs: A folder for the ledger of attempts, the fits of an unfinished search, and MLflow's log. With
            None nothing is written, and only this process remembers its attempts.
    Attributes:
        best_params_, best_score_, best_index_, best_estimator_: The winner. It knows nothing of a threshold.
        cv_results_: It also has `n_folds` and `failure`. The mean of a trial that stopped early is estimated
            from how it compared with the winner on its folds.
        result_: What the command prints. `summary_` is its JSON, and `claims_` its claims.
        certificate_: The bound on a classifier's error, or None if that was not claimed. For a regressor,
            the bound of its first claim.
    """

    estimator: Any
    param_distributions: Any
    _: KW_ONLY
    n_trials: int | None = None
    n_iter: int | None = None
    minutes: float | None = None
    scoring: Any = None
    refit: bool | str = True
    cv: Any = None
    n_jobs: int | None = None
    cluster: str | None = None
    verbose: int = 0
    random_state: Any = 0
    confidence: float = 0.965
    claims: Sequence[str] = ()
    require: str | Sequence[str] | None = None
    checks: Sequence[str] = ()
    by: Sequence[str] = ()
    gap: Sequence[str] = ()
    costs: Sequence[str] = ()
    cap: float | None = None
    coverage: float | None = None
    group: str | None = None
    time: str | None = None
    independent: bool = False
    runs: str | os.PathLike[str] | None = None

    @in_python(seed="random_state")
    def fit(self, X: Any, y: ArrayLike, *, groups: ArrayLike | None = None, **params: Any) -> Self:
        """Search, refit and certify. `params` go to the estimator's `fit`, and need a value for each row."""
        refuse_learning_steps(self, "Put the whole Pipeline inside the search.")
        classes, options = predicts_classes(self.estimator), self._options()
        self._shape: Shape = "frame" if is_frame(X) else "texts" if _is_texts(X) else "array"
        given = self._table(X, reset=True)
        target = named_target(self, y, given, classes=classes, least=LEAST_ROWS)
        check_consistent_length(given, groups)
        if unfit := [name for name, each in params.items() if np.shape(each)[:1] != target.shape]:
            raise InputError(
                f"{unfit[0]} needs a value for each row, so that the held-out ones can be kept back."
            )
        named = self.get_params(deep=False)
        table, reading = Schema("X, row", pictures=None).apply(given)  # the estimator opens any paths
        if groups is not None:
            if self.group or _GROUPS in table:
                raise InputError(f"with group=, or a column called {_GROUPS!r}, drop the groups of fit.")
            table, named["group"] = table.assign(**{_GROUPS: np.asarray(groups)}), _GROUPS
        mark = fingerprint(table, target, {})
        data = Description("table", mark, len(table), table.shape[1], target.nunique())
        search = self.scoring, self.refit, 5 if self.cv is None else self.cv, self.coverage
        weights = {name: np.asarray(each) for name, each in params.items()}
        tuning = Tuning(self.estimator, self.param_distributions, *search, self._shape, given, weights)
        dataset, asked = Dataset(data, table, target, reading=reading), ClaimOptions.among(named)
        with _progress(None if self.minutes else options.trials or TRIALS, self.verbose) as show:
            self._tuned, result = tune_table(dataset, tuning, options, asked, show)
        self.result_, self.summary_, self.claims_ = result, result.summary, result.claims
        self.certificate_ = result.certificate if classes else result.proved[bool(self.coverage)].bound
        self.cv_results_, self.best_estimator_ = self._tuned.results, self._tuned.model.fitted
        ranks = self.cv_results_[f"rank_test_{'score' if self.refit is True else self.refit}"]
        self.best_index_ = int(ranks.argmin())
        self.best_score_, self.n_splits_ = result.best_score, result.folds
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        if classes:
            self.classes_ = np.unique(column_or_1d(y))
        for caution in result.cautions:
            warnings.warn(as_arguments(caution), stacklevel=3)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's quantity or label, by the certified threshold, or None where it abstains."""
        return self._model().predict(self._table(X, reset=False))

    @available_if(_winner_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability."""
        return self._model().predict_proba(self._table(X, reset=False))

    @available_if(lambda search: search.coverage)
    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `prediction`, `lower` and `upper`."""
        return self._model().predict_table(self._table(X, reset=False))

    def score(self, X: Any, y: ArrayLike) -> float:
        """Return `scoring` of its own answers. With none, R squared, or the accuracy where it answers."""
        if scoring := self.scoring:
            if self.refit is not True:
                scoring = scoring[self.refit] if isinstance(scoring, dict) else self.refit
            return float(get_scorer(scoring)(self, X, y))
        said, y = self.predict(X), column_or_1d(y)
        if not hasattr(self, "classes_"):
            return float(r2_score(y, said))
        return float(np.sum(said == y) / max(1, pd.notna(said).sum()))

    @available_if(_winner_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the winner's margins."""
        check_is_fitted(self, "certificate_")
        model = self._tuned.model
        typed = typed_rows(self._table(X, reset=False), model.preprocessing)
        return model.fitted.decision_function(model.form(typed, model.preprocessing))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a bundle, for `boundlab.load` and the commands, to a folder that is absent or empty."""
        check_is_fitted(self, "certificate_")
        (self.result_.bundle or self._tuned.bundle(self.result_.data)).write(path_of(folder))

    def __sklearn_tags__(self) -> Any:
        tags, own = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags.required = own.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = deepcopy((own.classifier_tags, own.regressor_tags))
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        tags.input_tags.allow_nan = own.input_tags.allow_nan or isinstance(self.estimator, Pipeline)
        return tags

    def _model(self) -> Any:
        check_is_fitted(self, "certificate_")
        if self._tuned.model.labels is None:
            return Quantities(self._tuned.model, self.summary_)
        return Classifier(self._tuned.model, self.classes_, self.summary_)

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if self._shape == "texts":
            return pd.DataFrame({"text": list(X)})
        finite = "allow-nan" if get_tags(self).input_tags.allow_nan else True
        return named_table(self, X, reset=reset, ensure_all_finite=finite)

    def _options(self) -> TuneOptions:
        trials = self.n_iter if self.n_trials is None else self.n_trials
        if sum(each is not None for each in (self.n_trials, self.n_iter, self.minutes)) > 1:
            raise ValueError("n_trials, n_iter and minutes each end the search. Give one of them.")
        if not (trials is None or (isinstance(trials, Integral) and trials >= 1)):
            raise ValueError(f"n_trials must be None or a whole number, at least 1, not {trials!r}.")
        for name, most in (("minutes", math.inf), ("coverage", 1)):
            value = getattr(self, name)
            if not (value is None or (isinstance(value, Real) and 0 < float(value) < most)):
                raise ValueError(f"{name} must be None, or between 0 and {most}, not {value!r}.")
        return TuneOptions(
            minutes=self.minutes or 0,
            seed=seed_of(self.random_state),
            runs=path_of(self.runs),
            trials=trials and int(trials),
            by_clock=self.minutes is not None,
            cluster=self.cluster or ("none" if self.n_jobs in (None, 1) else None),
        )


@contextmanager
def _progress(trials: int | None, verbose: int) -> Iterator[Callable[[TrialRecord], None]]:
    """Give what shows each trial: as a step of a bar, and if `verbose` as a line."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)
    ) as bar:
        task = bar.add_task("Trials", total=trials)

        def show(trial: TrialRecord) -> None:
            bar.advance(task)
            if verbose:
                console.print(str(trial), markup=False, highlight=False)

        yield show


def _is_texts(X: Any) -> bool:
    """As a Pipeline that begins with a vectoriser takes them."""
    is_flat = isinstance(X, list | tuple | pd.Series) or getattr(X, "ndim", 0) == 1
    return is_flat and len(X) > 0 and all(isinstance(each, str) for each in X)
