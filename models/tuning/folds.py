"""One candidate on one fold of the learning rows: all that a worker does."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from boundlab.models.errors import InputError
from boundlab.models.guard import Design
from boundlab.models.sampler import Point
from boundlab.models.steps import Output
from boundlab.models.tabular.splits import Positions
from boundlab.models.tuning.space import Settings

Fold = tuple[Positions, Positions]

_THREADS = ("n_jobs", "nthread", "num_threads", "thread_count")
_MOST_CELLS = 20_000_000  # of one fold that is kept

prepared: dict[tuple[str, int], tuple[Any, Any]] = {}
"""In this process, the folds of the latest search, after the steps of its Pipeline that no trial changes."""


@dataclass(frozen=True, eq=False)
class Work:
    """The learning rows, and no others. `scorers` begins with the one that ranks the trials.

    Attributes:
        weights: Arguments of `fit` that have a value for each row.
        fixed_steps: How many of a Pipeline's first steps may be fitted once for each fold.
    """

    estimator: Any
    settings: Settings
    X: Any
    y: NDArray[Any]
    weights: Mapping[str, NDArray[Any]]
    folds: list[Fold]
    scorers: Mapping[str, Any]
    fixed_steps: int
    seed: int
    key: str

    def candidate(self, point: Point | None) -> Any:
        """Return an estimator that is not fitted, for one thread. What has no seed gets the search's."""
        made = clone(self.estimator)
        made.set_params(**clone(self.settings.at(point), safe=False))
        own = made.get_params()
        changes = {n: self.seed % 2**31 for n, v in own.items() if v is None and _last(n) == "random_state"}
        changes |= {name: 1 for name in own if _asks_for_threads(name, own, made)}
        return made.set_params(**changes) if changes else made

    def fitted(self, point: Point | None, rows: Positions) -> Any:
        """Return a candidate that has learnt from some of the rows."""
        model = self.candidate(point)
        model.fit(_rows_of(self.X, rows), self.y[rows], **self.weights_of(rows))
        return model

    def weights_of(self, rows: Positions) -> dict[str, NDArray[Any]]:
        """Return the arguments of `fit` for some of the rows."""
        return {name: each[rows] for name, each in self.weights.items()}


def score_fold(work: Work, point: Point | None, fold: int, device: str) -> Output:
    """Fit on one thread, since each core has a worker, and score."""
    (train, test), model = work.folds[fold], work.candidate(point)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        if work.fixed_steps:
            (first, second), model = _prepared(work, model, fold), model[work.fixed_steps :]
        else:
            first, second = _rows_of(work.X, train), _rows_of(work.X, test)
        started = time.perf_counter()
        model.fit(first, work.y[train], **work.weights_of(train))
        fitted = time.perf_counter()
        scores = {name: float(scorer(model, second, work.y[test])) for name, scorer in work.scorers.items()}
    if not np.isfinite(score := next(iter(scores.values()))):
        return Output(failure=f"its score is {score}")
    return Output(scores, notes={"fit_time": fitted - started, "score_time": time.perf_counter() - fitted})


def _asks_for_threads(name: str, own: Mapping[str, Any], model: Any) -> bool:
    """To scikit-learn None means one job, and to other libraries every core."""
    if _last(name) not in _THREADS or own[name] == 1:
        return False
    owner = own.get(name.rpartition("__")[0], model)
    return own[name] is not None or not type(owner).__module__.startswith("sklearn.")


def fixed_steps(estimator: Any, settings: Settings) -> int:
    """Count the first steps of a Pipeline that no setting touches."""
    touched = {name.partition("__")[0] for part in settings.content for name in part}
    if type(estimator) is not Pipeline or not touched <= estimator.named_steps.keys():
        return 0
    names = [name for name, _ in estimator.steps]
    return min(map(names.index, {*touched, names[-1]}))


def _prepared(work: Work, model: Pipeline, fold: int) -> tuple[Any, Any]:
    """Return copies, since a later step may write to its input."""
    if (found := prepared.get((work.key, fold))) is None:
        (train, test), head = work.folds[fold], model[: work.fixed_steps]
        first = head.fit_transform(_rows_of(work.X, train), work.y[train])
        found = first, head.transform(_rows_of(work.X, test))
        if any(key != work.key for key, _ in prepared):
            prepared.clear()
        if getattr(first, "size", np.inf) <= _MOST_CELLS:
            prepared[work.key, fold] = found
    return clone(found, safe=False)


def folds_of(
    cv: Any, design: Design, rows: Positions, y: NDArray[Any], classes: bool
) -> tuple[list[Fold], bool]:
    """Cut the learning `rows`, whose targets are `y`. Say too whether the user's own folds were replaced.

    No group lies on both sides of a fold, and a back-test's folds score later rows than they learn.
    """
    groups = None if design.groups is None else design.groups[rows]
    times = None if design.times is None else np.unique(design.times.to_numpy()[rows], return_inverse=True)[1]
    own = [] if isinstance(cv, int | np.integer) else _own_folds(cv, rows, y, groups)
    if own and not any(
        (groups is not None and np.isin(groups[test], groups[train]).any())
        or (times is not None and times[train].max() >= times[test].min())
        for train, test in own
    ):
        return own, False
    if (count := max(2, len(own)) if own else cv) < 2:
        raise InputError(f"--cv {cv} is too few. Give at least 2 folds.")
    if times is not None:
        moments = TimeSeriesSplit(min(count, times.max())).split(np.arange(times.max() + 1))
        found = [tuple(np.flatnonzero(np.isin(times, part)) for part in fold) for fold in moments][::-1]
    elif groups is not None:
        found = list(GroupKFold(min(count, len(np.unique(groups)))).split(y, y, groups))
    else:
        count = min(count, len(y) // 2)
        kind = StratifiedKFold if classes and np.unique(y, return_counts=True)[1].max() >= count else KFold
        with warnings.catch_warnings(action="ignore"):  # of a class that is rarer than the folds
            found = list(kind(count, shuffle=True, random_state=0).split(y, y))
    return [(train, test) for train, test in found], bool(own)


def _own_folds(cv: Any, rows: Positions, y: NDArray[Any], groups: Positions | None) -> list[Fold]:
    """Folds that list rows of the whole table keep those that are learning rows."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of groups that a splitter has no use for
            if hasattr(cv, "split") and not isinstance(cv, PredefinedSplit):
                found = list(cv.split(y, y, groups))
            else:
                pairs = cv.split() if hasattr(cv, "split") else cv
                found = [tuple(np.flatnonzero(np.isin(rows, part)) for part in fold) for fold in pairs]
        if not (found and all(len(train) and len(test) for train, test in found)):
            raise ValueError("a fold has none of them")
    except (TypeError, ValueError) as error:
        raise InputError(f"cv cannot cut the learning rows: {error}. Give a number of folds.") from None
    return found


def _rows_of(X: Any, places: Positions) -> Any:
    """Return some rows of a DataFrame or an array."""
    return X.iloc[places] if hasattr(X, "iloc") else X[places]


def _last(name: str) -> str:
    return name.rpartition("__")[2]
