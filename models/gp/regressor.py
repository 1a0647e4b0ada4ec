"""The scikit-learn estimator."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from gpytorch.kernels import Kernel, PeriodicKernel
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from boundlab.models.gp.checks import check_covariance, checked_device, checked_kernel
from boundlab.models.gp.columns import Unit, preprocessing_for, units_of
from boundlab.models.gp.methods import KERNELS, NOTHING_LEARNT, UNPROVED, automatic_method, far_outside
from boundlab.models.gp.objective import Conclusion, Problem
from boundlab.models.gp.optimise import Stop
from boundlab.models.gp.prior import NOISE_FLOOR, Prior
from boundlab.models.gp.progress import Progress
from boundlab.models.gp.scaling import Scaling
from boundlab.models.gp.scores import scores
from boundlab.models.gp.selection import Tried, with_start
from boundlab.models.gp.settings import FitSettings
from boundlab.models.gp.tight import Tight, TightBracket
from boundlab.models.gp.times import Times, in_seconds
from boundlab.models.gp.training import Training
from boundlab.models.tabular.frames import as_frame, is_frame
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.preprocessing import Preprocessing

# Nats that the last solve may leave in the lower bound before the user hears of it.
_NOTABLE_SLACK = 1.0
# Nats of measured rounding from which an unproved bracket gets a warning, and not only `lml_proved_`.
_NOTABLE_ALLOWANCE = 1e-3


class GPRegressor(RegressorMixin, BaseEstimator):
    """Gaussian-process regression that brackets its own log marginal likelihood (LML).

    Inputs and target are standardised, and the kernel, noise, mean and LML refer to those units.
    Columns of dates or durations count as seconds. A DataFrame may also hold text and gaps.

    Parameters
    ----------
    method : "auto", "exact", "sgpr", "osgpr", "cglb", "cglb-expensive", "iterative" or "neighbour".
        "auto" is "exact" up to 2,500 rows and "neighbour" beyond.
    kernel : a GPyTorch kernel, to be copied, or "matern32" (as None), "matern12", "matern52" or "rbf", each
        with a length-scale per column. "auto" chooses among those of Matern 3/2 with trends and cycles.
    start : "auto" starts a named kernel where it suits the rows, and "unit" with every hyperparameter at 1.
    tight_delta : the chance that the tight bracket fails.
    noise, mean : where the noise variance (at least 1e-6) and the constant mean start.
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
    memory_mib : room for blocks of the kernel matrix. Those that do not fit are recomputed.
    device : "cpu", "cuda" or "cuda:N".
    random_state : seeds the order of the rows, and the probes of "iterative".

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
    n_train_, target_scale_ : the training rows, and the standardised target's unit.
    n_iter_, stop_reason_ : the iterations on the method's objective, and why they ended.
    history_ : a dict per iteration, with its stage, seconds, objective and cg_steps.
    """

    _x_scaling: Scaling
    _y_scaling: Scaling
    _times: Times | None = None
    _preprocessing: Preprocessing | None = None

    def __init__(
        self,
        method: str = "auto",
        *,
        kernel: Kernel | str | None = None,
        noise: float = 1.0,
        mean: float = 0.0,
        noise_guard: float | None = None,
        n_inducing: int = 256,
        n_neighbours: int = 32,
        max_iter: int = 500,
        max_time: float | None = None,
        tol: float = 1e-4,
        cg_tolerance: float | None = None,
        max_cg_steps: int = 100,
        cg_warm_start: bool = True,
        memory_mib: float = 1024,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
        start: str = "auto",
        tight_delta: float = 1e-6,
    ) -> None:
        self.method = method
        self.kernel = kernel
        self.noise = noise
        self.mean = mean
        self.noise_guard = noise_guard
        self.n_inducing = n_inducing
        self.n_neighbours = n_neighbours
        self.max_iter = max_iter
        self.max_time = max_time
        self.tol = tol
        self.cg_tolerance = cg_tolerance
        self.max_cg_steps = max_cg_steps
        self.cg_warm_start = cg_warm_start
        self.memory_mib = memory_mib
        self.device = device
        self.random_state = random_state
        self.start = start
        self.tight_delta = tight_delta

    def fit(self, X: ArrayLike, y: ArrayLike, eval_set: tuple[ArrayLike, ArrayLike] | None = None) -> Self:
        """Learn the hyperparameters and bracket their LML.

        `eval_set` is held-out (X, y). It chooses nothing: it adds `lml_lower`, and `rmse` and `nlpd` on the
        standardised target, to entries 4, 8, 16, ... of `history_` and to the last.
        """
        return self._fit(X, y, eval_set)

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        eval_set: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        witness: Mapping[str, torch.Tensor] | None = None,
        late: Callable[[], bool] = lambda: False,
    ) -> Self:
        random = check_random_state(self.random_state)
        problem = replace(self._problem(X, y, random), witness=witness or {}, late=late)
        held_out = None
        if eval_set is not None:
            held_out = self._standardised(*self._validated(*eval_set, reset=False), problem.x.device)
        tried: list[Tried] = []
        with torch.enable_grad():
            if self.kernel == "auto" or (
                self.start == "auto" and self.max_iter and not isinstance(self.kernel, Kernel)
            ):
                problem, tried = with_start(problem, self.kernel or KERNELS[0])
            progress, seed = Progress(held_out), random.randint(2**31)
            training = Training(problem, seed, progress)
            conclusion = training.run()

        prior = problem.prior
        self._posterior, self._witness = conclusion.posterior, conclusion.witness
        self.lml_allowance_, self.lml_proved_ = conclusion.allowance, prior.is_proved
        self.n_train_, self.target_scale_ = len(problem.x), float(self._y_scaling.scale)
        self.method_, self.kernel_ = problem.settings.method, copy.deepcopy(prior.kernel)
        self.noise_, self.mean_ = max(NOISE_FLOOR, prior.noise.item()), prior.mean.item()
        self.lml_lower_, self.lml_upper_ = conclusion.lower, conclusion.upper
        self.lml_exact_, self.lml_estimate_ = conclusion.exact, conclusion.estimate
        self.n_iter_, self.stop_reason_ = max(training.iterations, len(tried[:1])), training.stop.value
        self.history_ = progress.history
        self._bracketed = TightBracket(
            prior, problem.x, problem.y, problem.settings, conclusion, seed, self.tight_delta
        )
        self.kernels_tried_: list[dict[str, Any]] = [
            {"kernel": t.candidate.name, "lower": t.lower, "upper": t.upper} for t in tried
        ]
        self._chosen = tried[0].candidate if tried else None
        self.kernel_words_ = self.kernel_in_words(self._units)
        if tried and self.learnt_nothing_:
            warnings.warn(NOTHING_LEARNT, stacklevel=3)
        for trouble in _troubles(training, conclusion, self.max_iter):
            warnings.warn(f"{trouble} The bracket still holds.", ConvergenceWarning, stacklevel=3)
        if not self.lml_proved_ and conclusion.allowance > _NOTABLE_ALLOWANCE:
            warnings.warn(UNPROVED, stacklevel=3)
        return self

    @property
    def lml_tight_lower_(self) -> float:
        return self.tight_bracket().lower

    @property
    def lml_tight_upper_(self) -> float:
        return self.tight_bracket().upper

    @property
    def lml_tight_delta_(self) -> float:
        return self.tight_bracket().delta

    @property
    def learnt_nothing_(self) -> bool:
        """Whether the fit explains the rows no better than their mean and variance do."""
        return self.lml_lower_ < 2 - self.n_train_ * (math.log(2 * math.pi) + 1) / 2 and self.noise_ > 0.8

    def tight_bracket(self, enough: Callable[[int], bool] = lambda steps: False) -> Tight:
        """Return the tight bracket. The first call computes it, and `enough`, told its steps, may stop it."""
        return self._bracketed.tight(enough)

    def kernel_in_words(self, units: Sequence[Unit]) -> str | None:
        """Say what a kernel that was chosen stands for, given each input's name and unit."""
        if self._chosen is None or (column := self._chosen.cycle) is None:
            return self._chosen.name if self._chosen else None
        [periodic] = (part for part in self.kernel_.modules() if isinstance(part, PeriodicKernel))
        return (
            f"{self._chosen.name} of "
            f"{units[column].length(periodic.period_length.item() * self._x_scaling.scale[column])}"
        )

    def rows_far_outside(self, X: ArrayLike) -> int:
        """Count the rows that lie beyond a column's range in training by more than that range."""
        low, high = (end.cpu().numpy() for end in self._posterior.x.aminmax(dim=0))
        rows = self._rows(X)
        return int((((rows < 2 * low - high) | (rows > 2 * high - low)) & (high > low)).any(1).sum())

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Return the predictive means, and with `return_std` the standard deviations, noise included."""
        check_is_fitted(self, "_posterior")
        rows = self._rows(X)
        if far := self.rows_far_outside(X):
            warnings.warn(far_outside(far, len(rows)), stacklevel=2)
        points = torch.tensor(rows, device=self._posterior.x.device)
        means, variances = self._posterior.predict(points, with_variance=return_std)
        restored = self._y_scaling.restore(means.cpu().numpy())
        return (restored, variances.sqrt().cpu().numpy() * self._y_scaling.scale) if return_std else restored

    def evaluate(self, X: ArrayLike, y: ArrayLike) -> dict[str, float]:
        """Score held-out rows.

        `rmse` and `nlpd` are on the standardised target. `target_rmse`, `baseline_rmse` (of the training
        mean) and `interval_width` are in y's units. `coverage` is the share within their 95% interval.
        """
        check_is_fitted(self, "_posterior")
        points, targets = self._standardised(*self._validated(X, y, reset=False), self._posterior.x.device)
        return scores(
            *self._posterior.predict(points, with_variance=True), targets, float(self._y_scaling.scale)
        )

    def _rows(self, X: ArrayLike) -> np.ndarray:
        return self._x_scaling.standardise(
            validate_data(self, self._numbers(X, reset=False), reset=False, dtype=np.float64)
        )

    def _numbers(self, X: Any, *, reset: bool) -> Any:
        """Return X with its times, text and gaps as numbers."""
        X = as_frame(X) if is_frame(X) else X
        if reset:
            self._preprocessing = preprocessing_for(X, components=self.kernel == "auto")
        if self._preprocessing:
            self._units = units_of(self._preprocessing)
            return self._preprocessing.unscaled(typed_rows(X, self._preprocessing))
        numbers, times = in_seconds(X, None if reset else self._times)
        if reset and len(shape := getattr(numbers, "shape", None) or np.asarray(numbers).shape) == 2:
            names = getattr(X, "columns", [f"column {place}" for place in range(shape[1])])
            self._times, self._units = (
                times,
                [Unit(str(n), 1 / 86400 * (p in times)) for p, n in enumerate(names)],
            )
        return numbers

    def _problem(self, X: ArrayLike, y: ArrayLike, random: np.random.RandomState) -> Problem:
        for name in (
            "_posterior",
            "lml_lower_",
            "_bracketed",
        ):  # Should this fit fail, they would not match the scalers.
            self.__dict__.pop(name, None)
        inputs, targets = self._validated(X, y, reset=True)
        given = {field.name: getattr(self, field.name) for field in fields(FitSettings)}
        if self.method == "auto":
            given["method"] = automatic_method(len(inputs))
        if self.start not in ("auto", "unit") or not (
            isinstance(self.tight_delta, Real) and 0 < self.tight_delta < 1
        ):
            raise ValueError("start must be 'auto' or 'unit', and tight_delta between 0 and 1")
        settings, device = FitSettings(**given), checked_device(self.device)
        self._x_scaling, self._y_scaling = Scaling(inputs), Scaling(targets)
        # In a sorted table a row's earlier neighbours all lie to one side, which loosens the bound.
        order = random.permutation(len(inputs))
        rows, values = self._standardised(inputs[order], targets[order], device)
        kernel = checked_kernel(None if self.kernel == "auto" else self.kernel, rows.shape[1])
        prior = Prior(copy.deepcopy(kernel), float(self.noise), float(self.mean)).to(device)
        check_covariance(prior, rows)
        return Problem(prior, rows, values, settings)

    def _validated(self, X: ArrayLike, y: ArrayLike, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        X = self._numbers(X, reset=reset)
        inputs, targets = validate_data(self, X, y, reset=reset, dtype=np.float64, y_numeric=True)
        targets = targets.astype(np.float64)
        if not np.isfinite(targets).all():  # None in an object column gets past scikit-learn.
            raise ValueError("Input y contains NaN or infinity.")
        return inputs, targets

    def _standardised(
        self, inputs: np.ndarray, targets: np.ndarray, device: torch.device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        rows = np.ascontiguousarray(self._x_scaling.standardise(inputs))
        values = self._y_scaling.standardise(targets)
        return torch.tensor(rows, device=device), torch.tensor(values, device=device)


def _troubles(training: Training, conclusion: Conclusion, max_iter: int) -> list[str]:
    troubles = []
    if training.noise_raised:
        troubles.append("A Cholesky factorisation failed, so the fit went on from a larger noise.")
    if training.stop is not Stop.CONVERGED and max_iter > 0:
        troubles.append(f"The fit ended at its best point so far: {training.stop}.")
    if conclusion.cg_slack > _NOTABLE_SLACK:
        troubles.append("Conjugate gradients stopped short: raise max_cg_steps for a tighter lower bound.")
    return troubles
