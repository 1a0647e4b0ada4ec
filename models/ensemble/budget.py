"""Sharing out the minutes. With a fixed number of trials the clock is never read, so the result is fixed."""

import math
from dataclasses import dataclass, field

from boundlab.models.steps import Engine

_LEAST_AT_ONCE = 4
_SEARCH_SHARE = 0.5
_LONG_FITS_SEARCH_SHARE = 0.15  # where even the last fits must be cut short, time is better spent on them
_TRIAL_SHARE = 0.05
_LAST_FITS_END = 0.8  # the rest is for the posterior and the certificate


@dataclass
class TimeBudget:
    """The time for one certificate."""

    engine: Engine
    minutes: float
    trials: int | None = None
    _timings: dict[str, list[tuple[float, float]]] = field(default_factory=dict, init=False)

    @property
    def trial_seconds(self) -> float:
        """The most that one trial should take."""
        return 60 * self.minutes * _TRIAL_SHARE

    @property
    def patience(self) -> int:
        """After this many trials with no gain, the search ends."""
        return math.ceil(6 + 2 * self.minutes)

    def at_once(self) -> int:
        """Count the trials that run together. A proposal ignores those others, whichever ends first.

        Only a search against the clock, whose result depends on the machine anyway, goes by the workers.
        """
        most = self.trials // 4 if self.trials else min(self.engine.workers(), self.patience // 2)
        return max(_LEAST_AT_ONCE, most)

    def note(self, kind: str, estimated: float, taken: float) -> None:
        """Learn how fast this machine is at a kind of member."""
        self._timings.setdefault(kind, []).append((estimated, taken))

    def seconds(self, kind: str, estimated: float) -> float:
        """Correct an estimate by the trials so far."""
        if self.trials or kind not in self._timings:
            return estimated
        expected, taken = map(sum, zip(*self._timings[kind], strict=True))
        return estimated * (taken + 3) / (expected + 3)  # a short trial is mostly imports

    def may_search(self, last_fit: float) -> bool:
        """Say whether another trial may start, given the seconds that the best recipe's last fit wants."""
        long_fits = last_fit > 60 * self.minutes * (_LAST_FITS_END - _SEARCH_SHARE)
        return self._used() < (_LONG_FITS_SEARCH_SHARE if long_fits else _SEARCH_SHARE)

    def last_fits(self) -> tuple[int, float]:
        """Return how many of the last fits run side by side, and the seconds that they have."""
        if self.trials:
            return 2, 60 * self.minutes * 0.4
        return self.engine.workers(), 60 * self.minutes * max(0.1, _LAST_FITS_END - self._used())

    def _used(self) -> float:
        return self.engine.seconds() / (60 * self.minutes)
