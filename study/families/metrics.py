"""A metric's label, direction and rounding."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from boundlab.bounds.certificate import round_down, round_up

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Metric:
    """One of a family's results.

    Attributes:
        role: "ranks" may choose a run, and so must not read the test set; the first such that a run has does.
            "tests" reads the test set. Settings can be compared by these and by "compares".
        higher: Whether more is better.
        headline: Whether it is among the few that are shown first.
        bound: An "upper" bound is printed rounded up and a "lower" one down, so that each stays true.
        places: The decimals to print, or None for four significant digits.
        ratio: The two stored metrics whose quotient it is.
        rate: Whether it is a share, which pages print in percent.

    >>> Metric("risk", bound="upper", places=2).text(0.121)
    '0.13'
    """

    name: str
    label: str = ""
    role: Literal["ranks", "tests", "compares"] | None = None
    higher: bool = False
    headline: bool = False
    bound: Literal["upper", "lower"] | None = None
    places: int | None = None
    ratio: tuple[str, str] | None = None
    rate: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name.replace("_", " ").capitalize())

    def of(self, metrics: Mapping[str, Any]) -> Any:
        """Return its value for a run, or its column for a table of runs."""
        return metrics[self.ratio[0]] / metrics[self.ratio[1]] if self.ratio else metrics[self.name]

    def text(self, value: float | None, places: int | None = None) -> str:
        """Print a value."""
        if value is None or not math.isfinite(value):
            return "" if value is None or math.isnan(value) else str(value)
        places = self.places if places is None else places
        if self.bound:
            return str(
                (round_up if self.bound == "upper" else round_down)(value, 4 if places is None else places)
            )
        if places is not None:
            return f"{value:.{places}f}"
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

    def shown(self, value: float | None) -> str:
        """Print a value for a page, whose sentences have their rates in percent."""
        text = self.text(value)
        return f"{Decimal(text):.2%}" if self.rate and value is not None and math.isfinite(value) else text


@dataclass(frozen=True)
class MetricSet:
    """A study's metrics, and what they say about a table of its runs."""

    metrics: tuple[Metric, ...] = ()

    def __getitem__(self, name: str) -> Metric:
        return next((metric for metric in self.metrics if metric.name == name), Metric(name))

    def __contains__(self, name: str) -> bool:
        return any(metric.name == name for metric in self.metrics)

    def with_ratios(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Add the columns that follow from others."""
        return runs.assign(**{m.name: m.of(runs) for m in self.metrics if m.ratio and {*m.ratio} <= {*runs}})

    def ranked(self, runs: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
        """Sort runs, best first, by one metric or else by those that rank."""
        names = [by] if by else present(runs, (m.name for m in self.metrics if m.role == "ranks"))
        return runs.sort_values(names, ascending=[not self[name].higher for name in names], kind="stable")

    def headlines(self, runs: pd.DataFrame) -> list[str]:
        """Name the few results that say most about these runs."""
        return present(runs, (m.name for m in self.metrics if m.headline or m.role == "ranks"))[:4]

    def comparable(self, runs: pd.DataFrame) -> list[str]:
        """Name the results by which these runs can be judged, those that rank first."""
        ordered = sorted(self.metrics, key=lambda metric: metric.role != "ranks")
        return present(runs, [*(metric.name for metric in ordered if metric.role), "seconds"])


def present(runs: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Name those of the columns in which some run has a value."""
    return [name for name in columns if name in runs and runs[name].notna().any()]
