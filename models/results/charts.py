"""A result's verdicts and pictures, as plain data. page.html draws them, wherever a result is shown."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from boundlab.models.claims import Claim

_MOST_STEPS = 5
_LETTERS = 45  # that fit along an axis


class Verdict(NamedTuple):
    """What became of a claim: good, bad or plain. `level` is any limit that it was held against."""

    text: str
    state: str = "plain"
    level: float | None = None


@dataclass(frozen=True)
class Scale:
    """An axis, by default from its first tick to its last. With a `unit` of % or points, it holds shares."""

    ticks: Sequence[float]
    unit: str = ""
    ends: tuple[float, float] | None = None

    @classmethod
    def around(cls, values: Iterable[float | None], unit: str = "") -> Self:
        """Return the axis with round ticks that just holds some values."""
        known = [value for value in values if value is not None and math.isfinite(value)] or [0]
        low, high = min(known), max(known)
        least = (high - low or abs(high) or 1) / _MOST_STEPS
        power = 10.0 ** math.floor(math.log10(least))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= least * (1 - 1e-9))
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls([count * step for count in range(first, max(last, first + 1) + 1)], unit)

    def at(self, value: float) -> float:
        """Return a value's place along it, from 0 to 100."""
        low, high = self.ends or (self.ticks[0], self.ticks[-1])
        return round(100 * min(1, max(0, (value - low) / (high - low))), 2)

    @property
    def labels(self) -> dict[float, str]:
        """The words at as many ticks as have room on a phone."""
        sign = "%" if self.unit == "%" else ""
        texts = {tick: f"{100 * tick if self.unit else tick:,.10g}{sign}" for tick in self.ticks}
        stride = math.ceil(len(texts) * (1 + max(map(len, texts.values()))) / _LETTERS)
        return dict(list(texts.items())[::stride])


class Bar(NamedTuple):
    """A stretch of a scale, with the words at its side, what was measured, and any limits."""

    name: str
    text: str
    low: float
    high: float
    dot: float | None = None
    levels: Sequence[float] = ()


@dataclass(frozen=True)
class Bars:
    """Bars in one unit, along one scale."""

    shape: ClassVar[str] = "bars"

    title: str
    caption: str
    bars: Sequence[Bar]
    scale: Scale

    @classmethod
    def of(cls, title: str, caption: str, bars: Sequence[Bar], unit: str = "", margin: float = 0) -> Self:
        """Give them the scale that suits them."""
        values = [
            each for bar in bars for each in (bar.low - margin, bar.high + margin, bar.dot, *bar.levels)
        ]
        return cls(title, caption, bars, Scale.around(values, unit))


class Step(NamedTuple):
    """A claim in one file. The alarm is raised when `alarm_share` reaches 1."""

    text: str
    estimate: float | None
    alarm_share: float


@dataclass(frozen=True)
class Course:
    """A claim's estimates from file to file, against its bounds."""

    shape: ClassVar[str] = "course"

    title: str
    caption: str
    claim: Claim
    steps: Sequence[Step]

    @property
    def scale(self) -> Scale:
        """The upright axis."""
        estimates = [step.estimate for step in self.steps]
        low, high = self.claim.proved
        margin = (high - low) / 10  # so that both sides of a bound can be seen
        ends = [max(low - margin, self.claim.span[0]), min(high + margin, self.claim.span[1])]
        return Scale.around([*ends, *estimates], self.claim.unit)


@dataclass(frozen=True)
class Scatter:
    """Rows as dots, with a line through them and any band around that. Each is a list of (x, y)."""

    shape: ClassVar[str] = "scatter"

    title: str
    caption: str
    names: tuple[str, str]
    dots: Sequence[tuple[float, float]]
    line: Sequence[tuple[float, float]]
    band: Sequence[tuple[float, float]] = ()

    @property
    def scales(self) -> list[Scale]:
        """The level axis and the upright one."""
        return [Scale.around(values) for values in zip(*self.dots, *self.line, *self.band, strict=True)]


Chart = Bars | Course | Scatter


def claim_charts(claims: Sequence[Claim], verdicts: Sequence[Sequence[Verdict]], caption: str) -> list[Bars]:
    """Draw the claims of each heading along a scale of their own."""
    found: dict[tuple[str, str], list[Bar]] = {}
    for claim, own in zip(claims, verdicts, strict=True):
        levels = [verdict.level for verdict in own if verdict.level is not None]
        bar = Bar(claim.label, claim.bound_text, *claim.proved, claim.estimate, levels)
        found.setdefault((claim.heading, claim.unit), []).append(bar)
    return [Bars.of(heading, caption, bars, unit) for (heading, unit), bars in found.items()]
