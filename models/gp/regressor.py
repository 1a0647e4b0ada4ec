"""`boundlab regress` as a scikit-learn estimator."""

import os
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from boundlab.models.errors import as_arguments, in_python
from boundlab.models.files import path_of
from boundlab.models.gp.methods import UNPROVED
from boundlab.models.gp.persistence import hyperparameters_of
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.regression import regress
from boundlab.models.gp.rows import Floats
from boundlab.models.gp.served import Predictor
from boundlab.models.gp.settings import RegressOptions
from boundlab.models.guard import Sampling
from boundlab.models.pipelines import refuse_learning_steps
from boundlab.models.results.result import Result
from boundlab.models.tabular.estimator_input import named_table, named_target
from boundlab.models.tabular.fingerprint import describe_table
from boundlab.models.tabular.frames import is_frame
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.schema import Schema

# Nats of measured rounding from which an unproved bracket gets a warning, and not only `lml_proved_`.
_NOTABLE_ALLOWANCE = 1e-3
_INSTEAD_OF_A_STEP = (
    "Drop it, as the model scales and encodes columns, or use a FrozenEstimator of other rows."
)
_ATTRIBUTES = (
    *("lml_lower", "lml_upper", "lml_exact", "lml_estimate", "lml_proved", "lml_allowance"),
    *("method", "kernel", "kernels_tried", "noise", "mean", "n_train", "target_scale", "widening"),
    *("n_iter", "stop_reason", "history", "learnt_nothing"),
)


@dataclass(eq=False, repr=False)
class GPRegressor(Predictor, RegressorMixin, BaseEstimator, RegressOptions):
    """Gaussian-process regression that brackets its own log marginal likelihood (LML).

    Inputs and target are standardised, and the kernel, noise, mean and LML refer to those units.
    A DataFrame may also hold text, dates and gaps. It fits as `boundlab regress` does, whose defaults differ
    in kernel="auto" and minutes=5.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).uniform(0, 6, (120, 1))
    >>> y = np.sin(x[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 120)
    >>> model = GPRegressor(coverage=0.9).fit(x, y)
    >>> list(model.predict_table([[1.5]]))
    ['prediction', 'std', 'lower', 'upper']
    >>> model.sample_y([[1.5], [1.6]], n_samples=3).shape
    (2, 3)

    Parameters
    ----------
    method : "auto", "exact", "sgpr", "osgpr", "cglb", "cglb-expensive", "iterative" or "neighbour".
        "auto" is "exact" up to 2,500 rows and "neighbour" beyond.
    kernel : a GPyTorch kernel, to be copied, or "matern32" (as None), "matern12", "matern52" or "rbf", each
        with a length-scale per column. "auto" chooses among those of Matern 3/2 with trends and cycles.
        An object sees standardised inputs and starts as it is, and its priors are ignored.
    start : "auto" starts a named kernel where it suits the rows, and "unit" with every hyperparameter at 1.
        Only "auto" learns from a sample beyond 20,000 rows, and allows for near-copies within groups.
    tight_delta : the chance that the tight bracket fails.
    noise, mean : where the noise variance (at least 1e-6) and the constant mean start. The "auto" start
        replaces a noise of 1, and widens the exact GP's variances on under 500 rows.
    noise_guard : the share of rows that cannot lower the noise by themselves. 0 maximises the method's
        objective alone. None is 0.01 for "neighbour" and 0 for the other methods.
    n_inducing : inducing points, at most one per distinct row.
    n_neighbours : earlier rows that "neighbour" conditions each row on.
    max_iter : optimiser iterations. 0 keeps the starting hyperparameters.
    max_time : seconds after which no further evaluation starts. The bracket is computed after that.
    tol : stop when five iterations together gain less than this many nats per row.
    cg_tolerance : nats that conjugate gradients may leave in the bound while training. None is 1 for the
        CGLB methods and 0.01 for "neighbour".
    max_cg_steps : conjugate-gradient steps per solve.
    cg_warm_start : whether each solve starts from the one before.
    memory_mib : room for blocks of the kernel matrix. Those that do not fit are recomputed. Arrays for the
        inducing points and neighbours come on top.
    device : "cpu", "cuda" or "cuda:N".
    random_state : seeds the split, the order of the rows, and the probes of "iterative".
    coverage, confidence : promise, with that probability, that this share of new rows lies between `lower`
        and `upper` of `predict_table`. Rows are held out for that.
    claims, cap, by, gap, checks : as `boundlab.audit` takes them, for "mae" and "within:X". They are judged
        on held-out rows, and hold together with any coverage.
    group, time, independent : name a column of X that holds groups or times, or vouch that the rows are
        independent. With none of them the table's safe reading is taken.
    encoder : for a column of images, "auto", "none", or a pretrained network's name or folder.
    test_fraction : the share of rows that is kept aside and scored in `summary_`.
    minutes : the time for everything, bracket included. If it is short, fewer rows are taken.
    runs : a folder for the ledger, by which a second promise on one table pays for the first. With None
        nothing is written, and only this process remembers.

    Attributes
    ----------
    lml_lower_, lml_upper_ : the bracket on the LML of the fitted hyperparameters, in nats.
    lml_tight_lower_, lml_tight_upper_, lml_tight_delta_ : a bracket within that, and its chance to fail.
        It is computed when it is first read.
    kernel_words_, kernels_tried_ : what the kernel stands for, and each candidate's bracket on a sample.
    lml_proved_ : whether the kernel's rounding errors are bounded, as the default's are, or measured.
    lml_allowance_ : about how many nats each end of the bracket was moved outwards for rounding.
    lml_exact_ : the LML for "exact", otherwise NaN.
    lml_estimate_ : the random estimate of "iterative", which is no bound; otherwise NaN.
    method_, kernel_, noise_, mean_ : what was used and learnt.
    widening_ : the factor by which `kernel_` and `noise_` were raised, to allow for few rows.
    n_train_, target_scale_ : the training rows, and the standardised target's unit.
    n_iter_, stop_reason_ : the iterations on the method's objective, and why they ended.
    claims_ : each claim, as the summary has it.
    result_, summary_ : what `boundlab regress` prints, and with --json. They are computed when first read.
    history_ : a dict per iteration: stage (warm-up, bound, estimate or final), seconds, objective, cg_steps.
    """

    encoder: str | os.PathLike[str] = field(default="auto", kw_only=True)

    @in_python(seed="random_state")
    def fit(self, X: Any, y: ArrayLike, eval_set: tuple[Any, ArrayLike] | None = None) -> Self:
        """Learn the hyperparameters and bracket their LML.

        `eval_set` is held-out (X, y). It chooses nothing, and is off the clock: it adds `lml_lower`, and
        `rmse` and `nlpd` on the standardised target, to entries 4, 8, 16, ... of `history_` and to the last.
        """
        self.__dict__.pop("_fit", None)  # Should this fit fail, the last one would not match its columns.
        if promises := self.coverage or self.claims or self.checks or self.cap:
            refuse_learning_steps(self, _INSTEAD_OF_A_STEP)
        schema = Schema("X, row")
        table, reading = schema.apply(self._table(X, reset=True))
        target = self._target(y, table)
        watched = eval_set and (
            rows := self._table(eval_set[0], reset=False),
            self._target(eval_set[1], rows),
        )
        options = self.get_params(deep=False)
        if (encoder := options.pop("encoder")) != "auto":
            reading = replace(reading, encoder=os.fspath(encoder))
        self._fit = regress(table, target, RegressOptions(**options), reading, watched=watched)
        self._data = describe_table(table, target)

        model, known = self._fit.model, self._fit.known
        self.__dict__.update({f"{name}_": getattr(model, name) for name in _ATTRIBUTES})
        self.kernel_words_, self.claims_ = known["kernel_words"], known["claims"]
        cautions = [*schema.notes, *self._fit.rows.preprocessing.left_out(), *known["warnings"]]
        if (sampling := Sampling.in_summary(known)).why and promises and not self.independent:
            cautions.append(" ".join(sampling.sentences()))
        for caution in (*cautions, *Result.logged("regression", known, self._data).alarms):
            warnings.warn(as_arguments(caution), stacklevel=3)
        for trouble in model.troubles:
            warnings.warn(trouble, ConvergenceWarning, stacklevel=3)
        if not model.lml_proved and model.lml_allowance > _NOTABLE_ALLOWANCE:
            warnings.warn(UNPROVED, stacklevel=3)
        return self

    def evaluate(self, X: Any, y: ArrayLike) -> dict[str, float]:
        """Score held-out rows.

        `rmse` and `nlpd` are on the standardised target. `target_rmse`, `baseline_rmse` (of the training
        mean) and `interval_width` are in y's units. `coverage` is the share within their 95% interval.
        """
        return self.process_.evaluate(rows := self._encoded(X), self._target(y, rows).to_numpy())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a bundle, for `boundlab.load` and the commands, to a folder that is absent or empty."""
        check_is_fitted(self)
        self._fit.bundle(self._data).write(path_of(folder))

    @property
    def process_(self) -> GaussianProcess:
        """The fitted model, which takes rows that are already encoded."""
        check_is_fitted(self)
        return self._fit.model

    @property
    def summary_(self) -> dict[str, Any]:
        check_is_fitted(self)
        return self._fit.summary

    @property
    def result_(self) -> Result:
        if "no_kernel" in hyperparameters_of(self.process_):
            return Result.logged("regression", self.summary_, self._data)
        return Result.of(self._fit.bundle(self._data))

    @property
    def lml_tight_lower_(self) -> float:
        return self.process_.tight_bracket().lower

    @property
    def lml_tight_upper_(self) -> float:
        return self.process_.tight_bracket().upper

    @property
    def lml_tight_delta_(self) -> float:
        return self.process_.tight_bracket().delta

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    @property
    def _interval_factor(self) -> float | None:
        return self._fit.known.get("interval_factor")

    def _encoded(self, X: Any) -> Floats:
        check_is_fitted(self)
        preprocessing = self._fit.rows.preprocessing
        by_name = is_frame(X) and hasattr(self, "feature_names_in_")
        return preprocessing.unscaled(
            typed_rows(X if by_name else self._table(X, reset=False), preprocessing)
        )

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        return named_table(self, X, reset=reset, dtype=np.float64)

    def _target(self, y: Any, rows: Any) -> pd.Series:
        return named_target(self, y, rows, classes=False)
