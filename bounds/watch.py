"""Watching a claim E a <= c E b for ever, by betting against it. See docs/explanations/claims.md."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from boundlab.bounds.rates import Floats

_STAKES = 2.0 ** -np.arange(1, 8)  # of the most that can be lost on one unit


@dataclass(frozen=True)
class Bets:
    """The wealth after some `steps`, for each stake, as logarithms.

    While the claim holds, the `peak` of the whole wealth reaches 1 / delta with chance at most delta.
    """

    steps: int = 0
    logs: list[float] = field(default_factory=lambda: [-1e300] * len(_STAKES))
    log_peak: float = 0.0

    def after(self, a: Floats, b: Floats, level: float) -> Self:
        """Bet on more units, in an order that does not depend on their values."""
        if not len(a):
            return self
        # A new bet starts at each unit, so that a late change is not hidden by the losses before it.
        unused = 1 / np.log(np.arange(self.steps, self.steps + len(a) + 1) + np.e)
        started, total, logs = np.log(-np.diff(unused)), np.log(unused[1:]), []
        for stake, before in zip(_STAKES, self.logs, strict=True):
            growth = np.append(0, np.log1p(stake * (a / level - b)).cumsum())
            wealth = growth[1:] + np.logaddexp.accumulate(np.append(before, started - growth[:-1]))[1:]
            total = np.logaddexp(total, wealth - np.log(len(_STAKES)))
            logs.append(float(wealth[-1]))
        return type(self)(self.steps + len(a), logs, max(self.log_peak, float(total.max())))

    def alarm_share(self, delta: float) -> float:
        """Return how far the peak has come towards the alarm, which is at 1, on a scale of logarithms."""
        return self.log_peak / -np.log(delta).item()
