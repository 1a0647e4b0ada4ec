"""A figure as plain data. Matplotlib draws it for a report, and Plotly for the dashboard.

All of its text is plain text, which each of the two escapes.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442"]
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

BLUE, ORANGE, GREEN, SKY, GREY = *COLOURS[:3], COLOURS[5], "#8a8f98"
SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star"]
DASHES = ["solid", "dash", "dashdot", "longdash", "longdashdot"]
"""Each tells one line from another. There is also "dot", for a line that belongs to another."""


@dataclass(frozen=True)
class Trace:
    """Points, which may be marked, joined, filled in or labelled. A NaN breaks the line.

    Attributes:
        name: Its entry in the legend. Traces with one name share the entry of the first.
        colour: #rrggbb, or a place from 0 to 1 along a ramp.
        line: One of `DASHES`, or "" for no line.
        symbol: One of `SYMBOLS`, which may end in "-open", or "" for no markers.
        size, width: Of the markers and the line, in a screen's pixels.
        texts: Words for each point, which are printed on the side `label`, or else shown on hovering.
    """

    x: Any
    y: Any
    name: str = ""
    colour: str | float = BLUE
    line: str = ""
    symbol: str = ""
    filled: bool = False
    size: float = 7
    width: float = 2
    opacity: float = 1
    texts: Sequence[str] = ()
    label: Literal["", "left", "right"] = ""


@dataclass(frozen=True)
class Axis:
    """An axis, whose `ticks` and `span` are by default those that suit its values.

    Attributes:
        rate: Whether it holds shares, which a page prints in percent.
        from_zero: Whether a linear axis starts at 0, so that a tiny difference looks tiny.
    """

    title: str = ""
    log: bool = False
    rate: bool = False
    from_zero: bool = False
    ticks: Mapping[float, str] | None = None
    span: tuple[float, float] | None = None

    @classmethod
    def of_rows(cls, labels: Sequence[str]) -> Self:
        """Return an axis with a labelled row at 0, 1, 2, ..., from the top down."""
        return cls(ticks=dict(enumerate(labels)), span=(len(labels) - 0.4, -0.6))

    def fitted(self, values: Sequence[Any]) -> Self:
        """Settle a logarithmic axis. It gets round ticks, or turns linear where it would drop a value."""
        known = np.concatenate([[], *(np.asarray(each, float) for each in values)])
        known = known[np.isfinite(known)]
        if self.rate and self.span is None and known.size and np.ptp(known) <= 1e-9:
            rate = float(known[0])  # around a lone value, an axis would go to hundreds of percent
            return replace(self, log=False, span=(0.8 * rate, min(1.02, 1.2 * rate) or 0.01))
        if not (self.log and known.size and known.min() > 0):
            return replace(self, log=False)
        low, high = known.min(), known.max()
        if self.ticks is not None or high <= 3 * low:
            return replace(self, log=True)
        steps = (1,) if high > 100 * low else (1, 2, 5) if high > 12 * low else (1, 2, 3, 5, 7)
        first, last = math.floor(math.log10(low)) - 1, math.ceil(math.log10(high))
        powers = range(first, last + 1, 1 + (last - first) // 8)
        return replace(self, log=True, ticks={step * 10.0**power: "" for power in powers for step in steps})

    @property
    def labels(self) -> list[str] | None:
        """The words at the ticks, unless they are to be printed as numbers."""
        return list(self.ticks.values()) if self.ticks and any(self.ticks.values()) else None


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with its traces from the back to the front."""

    traces: Sequence[Trace]
    x: Axis
    y: Axis
    title: str = ""


@dataclass(frozen=True)
class Picture:
    """A figure. `name` names its files.

    Attributes:
        title: What a page heads it with. In a report the caption stands alone.
        across: The most panels in a row.
        shared: Whether the panels have one y axis.
        legend: The legend's title.
    """

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    across: int = 3
    shared: bool = False
    legend: str = ""

    @property
    def grid(self) -> tuple[int, int]:
        """The numbers of rows and of columns of panels."""
        return math.ceil(len(self.panels) / self.across), min(self.across, len(self.panels))

    def fitted(self) -> list[Panel]:
        """Return the panels as they are drawn: with settled axes, and no y title twice in a row."""
        every, panels = [trace for panel in self.panels for trace in panel.traces], []
        for place, panel in enumerate(self.panels):
            y = panel.y.fitted([trace.y for trace in (every if self.shared else panel.traces)])
            if place % self.across and y.title == self.panels[place - 1].y.title:
                y = replace(y, title="")
            panels.append(replace(panel, x=panel.x.fitted([trace.x for trace in panel.traces]), y=y))
        return panels


def band(x: Any, low: Any, high: Any, **look: Any) -> Trace:
    """Return the area between two lines."""
    return Trace([*x, *list(x)[::-1]], [*high, *list(low)[::-1]], filled=True, **look)


def bar(row: int, start: float, end: float, **look: Any) -> Trace:
    """Return a horizontal bar, for an axis of rows."""
    return band([start, end], [row - 0.3] * 2, [row + 0.3] * 2, **look)


def equality(low: float, high: float) -> Trace:
    """Return the line y = x, through enough points to be right when only one axis is logarithmic."""
    points = np.geomspace(low, high, 30) if low > 0 else np.linspace(low, high, 30)
    return Trace(points, points, "Equality", GREY, "dash", width=1.2)
