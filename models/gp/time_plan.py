"""Ending a fit, its bracket included, within a given time.

A bound holds for any hyperparameters and any solution, so training and conjugate gradients can stop at any
moment. The time for all that cannot is set aside beforehand.
"""

import time
import warnings
from dataclasses import dataclass

from numpy.typing import ArrayLike

from boundlab.models.gp.cost import Speed
from boundlab.models.gp.methods import METHODS, automatic_method
from boundlab.models.gp.regressor import GPRegressor
from boundlab.models.gp.tight import probe_count

_FEWEST_ROWS = 2500  # below this, taking fewer rows saves seconds at most
_LEAST_SECONDS = 3.0  # for training and for the last solve, without which the model would be of no use
_MARGIN = 1.3
_TIGHT_STEPS = 6


@dataclass(frozen=True)
class Plan:
    """How many rows to take, and the seconds after which training, and then every solve, stops."""

    method: str
    rows: int
    training: float
    solving: float
    exact_lml: bool

    def fit(
        self, x: ArrayLike, y: ArrayLike, seed: int, started: float, kernel: str | None = None
    ) -> GPRegressor:
        """Fit within the plan, whose seconds count from `started` on the monotonic clock."""
        model = GPRegressor(self.method, kernel=kernel, max_time=self.training, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # its attributes say it all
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
            + (chosen != "exact") * _TIGHT_STEPS * speed.product(rows, probe_count(rows))
        )
        setup, evaluation = speed.setup(chosen, rows), speed.evaluation(chosen, rows)
        solving = seconds - after - _MARGIN * (speed.bracket(chosen, rows) + evaluation / 2)
        # Once training is told to stop, a step ends, and the bracket makes its choices and its solve.
        ending = _MARGIN * max(setup, evaluation) + (chosen != "exact") * (setup + 20 * speed.product(rows))
        # The neighbour bound and the exact GP get most of the way in their cheap warm-up.
        warms_up = METHODS[chosen].settles_within
        least = 3 * speed.setup("neighbour", rows) if warms_up else 10 * evaluation
        if solving - ending >= least or rows <= _FEWEST_ROWS:
            training = max(_LEAST_SECONDS, solving - max(ending, _LEAST_SECONDS))
            return Plan(chosen, rows, training, training + max(ending, _LEAST_SECONDS), exact_lml)
        rows = max(_FEWEST_ROWS, round(0.95 * rows) // 100 * 100)
