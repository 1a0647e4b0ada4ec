"""Pictures as PNG and PDF, by Matplotlib."""

import io
import threading
from textwrap import fill
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullFormatter

from study.reports.picture import DASHES, SYMBOLS, Axis, Picture, Trace

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # real fonts, as publishers ask
    "savefig.dpi": 160,
    "text.parse_math": False,  # a user's dollar signs are no TeX
}
_DRAWING = threading.Lock()  # the style is global, and each of the dashboard's visitors has a thread
_MARKERS = dict(zip(SYMBOLS, "os^DvPX*", strict=True))
_LINES: dict[str, Any] = dict(zip(DASHES, ["-", "--", "-.", (0, (8, 2)), (0, (8, 2, 1, 2))], strict=True))
_LINES |= {"dot": ":", "": "none"}
_POINTS = 0.55  # on paper, for a screen's pixel


def render(picture: Picture, kind: str) -> bytes:
    """Return a picture as a "png" or a "pdf"."""
    (down, across), buffer, legend = picture.grid, io.BytesIO(), dict[str, Any]()
    with _DRAWING, mpl.rc_context(_STYLE):
        figure = Figure((1.9 + 2.6 * across, 0.8 + 2.5 * down))
        for place, panel in enumerate(picture.fitted()):
            first = figure.axes[0] if picture.shared and place else None
            axes = figure.add_subplot(down, across, place + 1, title=fill(panel.title, 40), sharey=first)
            for trace in panel.traces:
                legend.setdefault(trace.name, _draw(axes, trace))
            _scale(axes, "x", panel.x)
            _scale(axes, "y", panel.y)
            axes.tick_params(labelleft=not (picture.shared and place % across))
        legend.pop("", None)
        if legend:
            figure.legend(
                list(legend.values()),
                [fill(name, 28) for name in legend],
                title=picture.legend,
                loc="outside right center",
            )
        figure.savefig(buffer, format=kind)
    return buffer.getvalue()


def _draw(axes: Axes, trace: Trace) -> Any:
    colour = trace.colour if isinstance(trace.colour, str) else mpl.colormaps["viridis"](0.9 * trace.colour)
    if trace.label:
        side, offset = ("left", 6) if trace.label == "right" else ("right", -6)
        for x, y, text in zip(trace.x, trace.y, trace.texts, strict=True):
            axes.annotate(text, (x, y), (offset, 0), textcoords="offset points", ha=side, va="center")
    if trace.filled:
        return axes.fill(trace.x, trace.y, color=colour, alpha=trace.opacity, linewidth=0)[0]
    return axes.plot(
        trace.x,
        trace.y,
        color=colour,
        alpha=trace.opacity,
        linestyle=_LINES[trace.line],
        linewidth=_POINTS * trace.width,
        marker=_MARKERS.get(trace.symbol.removesuffix("-open")),
        markersize=_POINTS * trace.size,
        markeredgewidth=0.6,
        markerfacecolor="none" if trace.symbol.endswith("-open") else colour,
    )[0]


def _scale(axes: Axes, side: str, axis: Axis) -> None:
    axes.set(**{f"{side}label": fill(axis.title, 40), f"{side}scale": "log" if axis.log else "linear"})
    drawn = getattr(axes, f"{side}axis")
    if axis.log:
        drawn.set_major_locator(MaxNLocator(4))
        drawn.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
        drawn.set_minor_formatter(NullFormatter())
    if axis.ticks is not None:
        drawn.set_major_locator(FixedLocator(list(axis.ticks)))
    if axis.labels:
        drawn.set_ticklabels(axis.labels, rotation=60 if side == "x" and len(axis.labels) > 6 else 0)
        drawn.set_ticks([], minor=True)
    if axis.span or (axis.from_zero and not axis.log and min(drawn.get_data_interval()) >= 0):
        axes.set(**{f"{side}lim": axis.span or (0, None)})
