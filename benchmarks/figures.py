"""A line of the benchmark's table, and the checks that two contenders gave the same answer."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

HEADER = "| work | against | ours | theirs | ratio (range) | peak GiB | target |\n" + "| --- " * 7 + "|"


class DisagreementError(Exception):
    """Two contenders did not give the same answer, so their times cannot be compared."""


@dataclass(frozen=True)
class Figure:
    """Seconds, round by round. `least` is a target for their time over ours, and `most` for ours over theirs.

    `unfinished` says that they were stopped at that time, so that their time is a lower bound.
    """

    work: str
    against: str
    ours: Sequence[float]
    theirs: Sequence[float]
    gib: Sequence[float] = ()
    least: float | None = None
    most: float | None = None
    unfinished: bool = False

    def __str__(self) -> str:
        pairs = zip(self.ours, self.theirs, strict=True)
        gains = [theirs / ours for ours, theirs in pairs]
        gain, target = statistics.median(gains), ""
        inverted = bool(self.most) or gain < 1
        ratios = [1 / each for each in gains] if inverted else gains
        text = f"{number(1 / gain if inverted else gain)} times {'the time' if inverted else 'faster'}"
        if len(ratios) > 1:
            text += f" ({number(min(ratios))} to {number(max(ratios))})"
        if self.unfinished:
            text = f"{'under' if inverted else 'over'} {text}"
        if self.most:
            target = verdict(f"at most {self.most:g}", 1 / gain <= self.most)
        elif self.least:
            target = verdict(f"{self.least:,g}", gain >= self.least)
        ours, theirs = (duration(statistics.median(seconds)) for seconds in (self.ours, self.theirs))
        memory = " / ".join(f"{gib:.2f}" for gib in self.gib)
        return line(self.work, self.against, ours, "over " * self.unfinished + theirs, text, memory, target)


def line(*cells: str) -> str:
    """Return a row of the table."""
    return f"| {' | '.join(cells)} |"


def unjudged(row: str) -> str:
    """Return a row without its last cell, the verdict."""
    return row.rsplit("|", 2)[0] + "| |"


def verdict(target: str, met: bool) -> str:
    """Return a target with its outcome."""
    return f"{target}: {'met' if met else '**missed**'}"


def number(value: float) -> str:
    """Round to three digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    """Return a time in a unit that suits it."""
    units = (("h", 3600, 3 * 3600), ("min", 60, 300), ("s", 1, 0.1), ("ms", 1e-3, 0))
    return next(f"{number(seconds / size)} {name}" for name, size, least in units if seconds >= least)


def check_same_move(ours: np.ndarray, theirs: np.ndarray, name: str) -> None:
    """Raise unless the means moved alike. Rounding flips a few ReLUs, which leaves about a thousandth."""
    apart = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not apart < 0.02:
        raise DisagreementError(f"our weights and those of {name} differ by {apart:.1%} of their movement")


def check_same_error(ours: list[list[float]], theirs: list[list[float]], draws: int, name: str) -> None:
    """Raise unless the mean error rates are within five standard errors."""
    mine, rates = np.mean(ours), np.concatenate(theirs)
    if not abs(mine - rates.mean()) <= 5 * math.sqrt(rates.var(ddof=1) / len(rates) + mine / draws):
        raise DisagreementError(f"our error rate is {mine:.4f}, and that of {name} {rates.mean():.4f}")
