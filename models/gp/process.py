"""A Gaussian process on rows of numbers: its fit, its brackets and its predictions."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from gpytorch.kernels import Kernel, PeriodicKernel
from torch import Tensor

from boundlab.bounds.gp.cholesky import jittered_cholesky
from boundlab.bounds.gp.prediction import widths
from boundlab.models.gp.brackets import Brackets
from boundlab.models.gp.checks import check_covariance, checked_device, checked_kernel
from boundlab.models.gp.exact import Exact
from boundlab.models.gp.lower_bound import NeighbourBound
from boundlab.models.gp.methods import KERNELS, NOISE_FLOOR, method_for
from boundlab.models.gp.objective import Problem
from boundlab.models.gp.posterior import Posterior
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.progress import Progress
from boundlab.models.gp.rows import Floats, Rows
from boundlab.models.gp.scaling import Scaling
from boundlab.models.gp.scores import scores
from boundlab.models.gp.selection import Start, hide_noise, with_start
from boundlab.models.gp.settings import FitSettings, check_values
from boundlab.models.gp.terms import LOGDET_BOUNDS
from boundlab.models.gp.tight import Tight, tighten, worthwhile_steps
from boundlab.models.gp.training import Training
from boundlab.models.gp.unseen import departures
from boundlab.models.tabular.encoders.base import Input
from boundlab.models.tabular.splits import Positions

_JITTER = 1e-10
# Each unit of time, its days, and from how many days on it is used.
_SPANS = (("years", 365.2425, 1000), ("months", 365.2425 / 12, 27), ("days", 1, 2), ("hours", 1 / 24, 0))


class GaussianProcess:
    """It takes its rows as they come. `fit` sets the attributes that `GPRegressor` describes.

    Attributes:
        problem: The rows, standardised and shuffled, with the prior and the settings.
        witness: The tensors from which the bracket and the posterior can be built again.
        troubles: What kept the fit from converging.
        categories: The start and the end of each run of inputs that marks a column's categories.
    """

    posterior: Posterior
    categories: Sequence[Sequence[int]] = ()

    def __init__(self, x: Floats, y: Floats, settings: FitSettings) -> None:
        check_values(**vars(settings))
        self.x, self.y, self._device = x, y, checked_device(settings.device)
        self.method = method_for(settings.method, len(x))
        self._x_scaling, self._y_scaling = Scaling(x), Scaling(y)
        self.n_train, self.target_scale = len(x), float(self._y_scaling.scale)
        random = np.random.RandomState(settings.random_state)
        # In a sorted table a row's earlier neighbours all lie to one side, which loosens the bound.
        self._order, self._seed = random.permutation(len(x)), random.randint(2**31)
        points, targets = self._standardised(x[self._order], y[self._order])
        kernel = checked_kernel(None if settings.kernel == "auto" else settings.kernel, x.shape[1])
        prior = Prior(copy.deepcopy(kernel), float(settings.noise), float(settings.mean)).to(self._device)
        check_covariance(prior, points)
        self.problem = Problem(prior, points, targets, replace(settings, method=self.method))

    @torch.enable_grad()
    def fit(
        self,
        watched: Rows | None = None,
        *,
        witness: Mapping[str, Tensor] | None = None,
        groups: Positions | None = None,
        late: Callable[[], bool] = lambda: False,
    ) -> Self:
        """Learn the hyperparameters and bracket their LML. `watched` rows are scored in the history.

        With `groups`, it learns to predict each row from the other groups alone.
        """
        settings, starts = self.problem.settings, list[Start]()
        problem = replace(self.problem, witness=witness or {}, late=late)
        if groups is not None:
            problem = replace(problem, groups=self._shuffled(groups))
        named = not isinstance(settings.kernel, Kernel)
        if settings.kernel == "auto" or (named and settings.start == "auto" and settings.max_iter):
            problem, starts = with_start(problem, settings.kernel or KERNELS[0])
        progress = Progress(self._standardised(*watched) if watched else None)
        training = Training(problem, self._seed, progress)
        found, prior = training.run(), problem.prior

        self.problem = replace(self.problem, prior=prior)
        self.posterior, self.witness, self.troubles = found.posterior, found.witness, training.troubles(found)
        self.kernel = copy.deepcopy(prior.kernel)
        self.noise, self.mean = max(NOISE_FLOOR, prior.noise.item()), prior.mean.item()
        self.lml_lower, self.lml_upper = found.lower, found.upper
        self.lml_exact, self.lml_estimate = found.exact, found.estimate
        self.lml_allowance, self.lml_proved = found.allowance, prior.is_proved
        self.n_iter, self.stop_reason = max(training.iterations, len(starts[:1])), training.stop.value
        self.history, self.widening = progress.history, problem.widening
        self.kernels_tried: list[dict[str, Any]] = [
            {"kernel": s.candidate.name, "lower": s.lower, "upper": s.upper} for s in starts
        ]
        self._chosen = starts[0].candidate if starts else None
        self._tight: Tight | None = None
        return self

    @torch.enable_grad()
    def is_misled_by(self, groups: Positions) -> bool:
        """Say whether these groups would hide the noise from a fit that took the rows as independent."""
        return hide_noise(self.problem, self._shuffled(groups))

    def frozen(self, settings: FitSettings) -> "GaussianProcess":
        """Bracket the LML of these rows and hyperparameters with other settings, and train no further."""
        kept = replace(settings, kernel=self.kernel, noise=self.noise, mean=self.mean, max_iter=0)
        return GaussianProcess(self.x, self.y, kept).fit()

    def exact_lml(self) -> float | None:
        """Compute the LML itself. It is None if the exact GP has to raise the noise to be factorised."""
        settings = FitSettings("exact", device=self.problem.settings.device)
        exact = self if self.method == "exact" else self.frozen(settings)
        return exact.lml_exact if math.isclose(exact.noise, self.noise) else None

    def tight_bracket(self, steps: int | None = None, late: Callable[[], bool] = bool) -> Tight:
        """Return the tight bracket. The first call computes it, within those steps and until `late`."""
        if self._tight is None:
            most = worthwhile_steps(self.n_train) if steps is None else steps
            loose = Tight(self.lml_lower, self.lml_upper, self.problem.settings.tight_delta)
            self._tight = tighten(
                replace(self.problem, witness=self.witness),
                loose,
                self._seed,
                lambda taken: taken >= most or late(),
            )
        return self._tight

    @torch.no_grad()
    def logdet_slacks(self) -> dict[str, float]:
        """Return the nats that each bound on ln|K| takes off the LML, with its allowance for rounding."""
        problem = self.problem
        exact = Exact(problem.prior, problem.x, problem.y, problem.budget).logdet
        terms, allowance = NeighbourBound(problem).terms(), problem.allowance(torch.zeros_like(problem.y))
        return {name: ((terms.logdet(name) - exact) / 2 + allowance).item() for name in LOGDET_BOUNDS}

    @property
    def learnt_nothing(self) -> bool:
        """Whether the fit explains the rows no better than their mean and variance do."""
        level = -self.n_train * (math.log(2 * math.pi * self.widening) + 1 / self.widening) / 2
        return self.lml_lower < level + 2 and self.noise > 0.8 * self.widening

    def kernel_in_words(self, inputs: Sequence[Input]) -> str | None:
        """Say what a kernel that was chosen stands for, given each input's name and unit."""
        if self._chosen is None or (column := self._chosen.cycle) is None:
            return self._chosen.name if self._chosen else None
        [periodic] = (part for part in self.kernel.modules() if isinstance(part, PeriodicKernel))
        period = periodic.period_length.item() * self._x_scaling.scale[column]
        if not (days := period * inputs[column].days):
            return f"{self._chosen.name} of {period:.3g} in {inputs[column].name!r}"
        span, length = next((span, length) for span, length, least in _SPANS if days >= least)
        return f"{self._chosen.name} of {days / length:.3g} {span}"

    def predict(self, x: Floats, *, with_std: bool = True) -> tuple[Floats, Floats]:
        """Return the means, and the standard deviations with the noise. Those are NaN unless asked for."""
        means, variances = (each.cpu() for each in self._moments(x, with_variance=with_std))
        return self._y_scaling.restore(means.numpy()), variances.sqrt().numpy() * self.target_scale

    def covariance(self, x: Floats) -> Floats:
        """Return the rows' joint covariance, with the noise."""
        return self._covariance(x).cpu().numpy() * self.target_scale * self.target_scale

    def sample(self, x: Floats, count: int, random: np.random.RandomState) -> Floats:
        """Draw all the rows' targets together, with the noise, once for each column."""
        covariance = self._covariance(x)
        factor = jittered_cholesky(covariance, _JITTER * covariance.diagonal().min()).cpu().numpy()
        draws = factor @ random.standard_normal((count, len(x))).T
        return self.predict(x, with_std=False)[0][:, None] + self.target_scale * draws

    def bounds(self, x: Floats, tolerance: float, max_steps: int) -> tuple[Floats, Floats]:
        """Return the ends of the exact GP's means and deviations, in four columns, and each row's width."""
        problem = replace(self.problem, witness=self.witness)
        ends = Brackets(problem, self.posterior, tolerance, max_steps)(self._points(x))
        means, deviations = np.hsplit(ends.cpu().numpy(), 2)
        found = np.hstack([self._y_scaling.restore(means), deviations * self.target_scale])
        return np.nextafter(found, [-np.inf, np.inf] * 2), widths(ends).cpu().numpy()

    def evaluate(self, x: Floats, y: Floats) -> dict[str, float]:
        """Score held-out rows."""
        return scores(*self._moments(x), self._standardised(x, y)[1], self.target_scale)

    def rows_far_outside(self, x: Floats) -> int:
        """Count the rows that lie beyond a column's range in training by more than that range."""
        (low, high), points = self.problem.x.aminmax(dim=0), self._points(x)
        return int((((points < 2 * low - high) | (points > 2 * high - low)) & (high > low)).any(1).sum())

    def _moments(self, x: Floats, *, with_variance: bool = True) -> tuple[Tensor, Tensor]:
        means, variances = self.posterior.predict(self._points(x), with_variance=with_variance)
        for rows, moves in self._departures(x) if with_variance else ():
            variances[rows] += moves.square().sum(1)
        return means, variances

    def _covariance(self, x: Floats) -> Tensor:
        covariance = self.posterior.covariance(self._points(x))
        for rows, moves in self._departures(x):
            covariance[rows[:, None], rows] += moves @ moves.T
        return covariance

    def _departures(self, x: Floats) -> Iterator[tuple[Tensor, Tensor]]:
        def mean(rows: Floats) -> Floats:
            return self._moments(rows, with_variance=False)[0].cpu().numpy()

        for rows, moves in departures(mean, x, self.x, self.categories):
            yield torch.tensor(rows, device=self._device), torch.tensor(moves, device=self._device)

    def _shuffled(self, groups: Positions) -> Tensor:
        return torch.tensor(groups[self._order], device=self._device)

    def _points(self, x: Floats) -> Tensor:
        return torch.tensor(np.ascontiguousarray(self._x_scaling.standardise(x)), device=self._device)

    def _standardised(self, x: Floats, y: Floats) -> tuple[Tensor, Tensor]:
        return self._points(x), torch.tensor(self._y_scaling.standardise(y), device=self._device)
