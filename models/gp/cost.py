"""Ending a fit, its bracket included, within a given time.

A bound holds for any hyperparameters and any solution, so training and conjugate gradients can stop at any
moment. What cannot is estimated here, from counts of operations and this machine's measured speed.
"""

import time
import warnings
from dataclasses import dataclass
from typing import Self

import torch
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from models.gp.matern import matern32
from models.gp.regressor import GPRegressor
from models.gp.settings import automatic_method

_INDUCING, _NEIGHBOURS, _CANDIDATES = 256, 32, 128  # GPRegressor's defaults
_FEWEST_ROWS = 2500  # below this, taking fewer rows saves seconds at most
_LEAST_SECONDS = 3.0  # for training and for the last solve, without which the model would be of no use
_MARGIN = 1.3


@dataclass(frozen=True)
class Speed:
    """Seconds for one entry of the kernel, and for one multiply-add of a matrix product."""

    entry: float
    multiply_add: float

    @classmethod
    def measure(cls, columns: int) -> Self:
        """Time both by the wall clock, so that other work on the machine counts."""
        random = torch.Generator().manual_seed(0)
        rows, square = (torch.randn(362, n, generator=random, dtype=torch.float64) for n in (columns, 362))
        scales = rows.new_full((1, columns), columns**0.5), rows.new_ones(()), 1e-12
        seconds = []
        for work in (lambda: matern32(rows, rows, *scales), lambda: square @ square):
            work()
            started, count = time.perf_counter(), 0
            while (spent := time.perf_counter() - started) < 0.15:
                work()
                count += 1
            seconds.append(spent / count / 362**2)
        return cls(seconds[0], seconds[1] / 362)

    def product(self, n: int, vectors: int = 1) -> float:
        """Estimate one product with K, none of which is kept."""
        return n * n * (self.entry / 2 + vectors * self.multiply_add)

    def setup(self, method: str, n: int) -> float:
        """Estimate the choice of inducing points and neighbours."""
        greedy = n * _INDUCING * (4 * self.entry + 4 * _INDUCING * self.multiply_add)
        return greedy + (method == "neighbour") * (2 * self.product(n) + 3 * n * _CANDIDATES**2 * self.entry)

    def evaluation(self, method: str, n: int) -> float:
        """Estimate the objective and its gradient, less any conjugate gradients that can be cut short."""
        if method == "exact":
            return n**3 * self.multiply_add + 5 * self.product(n)
        seconds = n * _INDUCING * (8 * self.entry + 10 * _INDUCING * self.multiply_add)
        seconds += (method != "sgpr") * 6 * self.product(n)
        seconds += (method in ("osgpr", "cglb-expensive")) * 3 * self.product(n, _INDUCING)
        seconds += (method == "neighbour") * 20 * n * _NEIGHBOURS**2 * self.entry
        return seconds + (method == "iterative") * (self.setup(method, n) + 60 * self.product(n, 11))

    def bracket(self, method: str, n: int) -> float:
        """Estimate the bracket and the predictor, less their conjugate gradients."""
        if method == "exact":
            return n**3 / 3 * self.multiply_add + 2 * self.product(n)
        if method == "iterative":
            return 2 * self.evaluation(method, n) + 100 * self.product(n)
        projection = (method == "neighbour") * self.product(n, _INDUCING)
        return self.evaluation(method, n) / 2 + 2 * self.product(n) + projection

    def prediction(self, method: str, n: int) -> float:
        """Estimate one new row's mean and variance."""
        if method == "exact":
            return n * (self.entry + n * self.multiply_add)
        conditioned = n * (2 * self.entry + 2 * _INDUCING * self.multiply_add)
        conditioned += _CANDIDATES**2 * (3 * self.entry + 2 * _INDUCING * self.multiply_add)
        return 2 * n * self.entry + (method == "neighbour") * conditioned


@dataclass(frozen=True)
class Plan:
    """How many rows to take, and the seconds after which training, and then every solve, stops."""

    method: str
    rows: int
    training: float
    solving: float
    exact_lml: bool

    def fit(self, x: ArrayLike, y: ArrayLike, seed: int, started: float) -> GPRegressor:
        """Fit within the plan, whose seconds count from `started` on the monotonic clock."""
        model = GPRegressor(self.method, max_time=self.training, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # `stop_reason_` says it
            return model._fit(x, y, late=lambda: time.monotonic() > started + self.solving)


def plan_fit(
    speed: Speed, method: str | None, rows: int, test: int, seconds: float, largest_exact: int
) -> Plan:
    """Take all rows if the time allows it. Otherwise take fewer, and no more test rows than those."""
    offered = rows
    while True:
        chosen = method or automatic_method(rows)
        check = _MARGIN * speed.bracket("exact", rows)
        exact_lml = (
            chosen != "exact" and rows <= largest_exact and (rows <= _FEWEST_ROWS or check < seconds / 4)
        )
        after = (
            _MARGIN * (test if rows == offered else min(test, rows)) * speed.prediction(chosen, rows)
            + exact_lml * check
        )
        setup, evaluation = speed.setup(chosen, rows), speed.evaluation(chosen, rows)
        solving = seconds - after - _MARGIN * (speed.bracket(chosen, rows) + evaluation / 2)
        # Once training is told to stop, a step ends, and the bracket makes its choices and its solve.
        ending = _MARGIN * max(setup, evaluation) + (chosen != "exact") * (setup + 20 * speed.product(rows))
        # The neighbour bound and the exact GP get most of the way in their cheap warm-up.
        warms_up = chosen in ("exact", "neighbour")
        least = 3 * speed.setup("neighbour", rows) if warms_up else 10 * evaluation
        if solving - ending >= least or rows <= _FEWEST_ROWS:
            training = max(_LEAST_SECONDS, solving - max(ending, _LEAST_SECONDS))
            return Plan(chosen, rows, training, training + max(ending, _LEAST_SECONDS), exact_lml)
        rows = max(_FEWEST_ROWS, round(0.95 * rows) // 100 * 100)
