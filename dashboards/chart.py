"""Pictures as Plotly figures. Every colour shows on white and on black."""

import html
import textwrap
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib import colormaps

from study.reports.picture import BLUE, GREY, Axis, Picture, Trace

_ON_SCREEN = {"#000000": GREY, BLUE: "#1f83c4", "#F0E442": "#c9bc1f"}


def figure(picture: Picture, height: int | None = None, **layout: Any) -> go.Figure:
    """Draw a picture. Its traces keep their order, and `layout` overrules Plotly's."""
    panels, (down, across), traces, named = picture.fitted(), picture.grid, [], {""}
    if rows := panels[0].y.labels:
        height = height or 100 + len(rows) * (30 + 16 * max(wrapped(row, 48).count("<br>") for row in rows))
    height = height or (380 if len(panels) == 1 else 60 + 200 * down)
    columns, tiers = _domains(across, 0.04 if picture.shared else 0.09), _domains(down, 85 / height)[::-1]
    own: dict[str, Any] = {"annotations": []}
    for place, panel in enumerate(panels):
        x, y = f"x{place + 1}", f"y{place + 1}"
        column, tier = columns[place % across], tiers[place // across]
        for trace in panel.traces:
            traces.append(_trace(trace) | {"xaxis": x, "yaxis": y, "showlegend": trace.name not in named})
            named.add(trace.name)
        own[f"xaxis{place + 1}"] = _axis(panel.x, 16) | {"domain": column, "anchor": y}
        own[f"yaxis{place + 1}"] = _axis(panel.y, 48) | {"domain": tier, "anchor": x}
        if picture.shared and place:
            own[f"yaxis{place + 1}"] |= {"matches": "y", "showticklabels": not place % across}
        if panel.title:
            corner = {"x": column[0], "y": tier[1], "xanchor": "left", "yanchor": "bottom"}
            words = {"text": wrapped(panel.title, 60), "font": {"size": 13}, "showarrow": False}
            own["annotations"].append(words | corner | {"xref": "paper", "yref": "paper"})
    beside = {"title": {"text": wrapped(picture.legend, 16)}, "y": 0.5, "yanchor": "middle"}
    below = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
    tiny = any(trace.width < 1 or trace.size < 5 for trace in panels[0].traces)
    own |= {
        "height": height,
        "margin": {"l": 64, "r": 8, "t": 30, "b": 50},  # with room above for the buttons
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": GREY, "activecolor": BLUE},
        "showlegend": len(named) > 1,
        "legend": (beside if picture.legend else below)
        | {"itemsizing": "constant" if tiny else "trace", "tracegroupgap": 0},
    }
    return go.Figure(traces, own | layout)


def rgb(colour: str | float) -> tuple[int, ...]:
    """Return a trace's red, green and blue. The ramp lacks its ends, which would fade into a theme."""
    if isinstance(colour, str):
        return tuple(bytes.fromhex(_ON_SCREEN.get(colour, colour)[1:]))
    return tuple(map(int, colormaps["viridis"](0.32 + 0.53 * colour, bytes=True)[:3]))


def wrapped(text: str, width: int) -> str:
    """Keep text from being read as markup, and break it into lines. Plotly would cut a long label off."""
    lines = (line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, width))
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def _trace(trace: Trace) -> dict[str, Any]:
    colour = "rgba({},{},{},{})".format(*rgb(trace.colour), trace.opacity)
    modes = {"lines": trace.line, "markers": trace.symbol, "text": trace.label}
    texts = [html.escape(text, quote=False).replace("\n", "<br>") for text in trace.texts]
    name = wrapped(trace.name, 60)
    drawn: dict[str, Any] = {
        # A trace with no point would drop out of the legend.
        "x": trace.x if isinstance(trace.x, np.ndarray) else list(trace.x) or [None],
        "y": trace.y if isinstance(trace.y, np.ndarray) else list(trace.y) or [None],
        "name": name,
        "legendgroup": name,
        "mode": "+".join(mode for mode, wanted in modes.items() if wanted) or "none",
    }
    if trace.line:
        drawn["line"] = {"color": colour, "dash": trace.line, "width": trace.width, "simplify": False}
    if trace.symbol:
        drawn["marker"] = {"color": colour, "symbol": trace.symbol, "size": trace.size}
    if trace.filled:
        drawn |= {"fill": "toself", "fillcolor": colour}
    if trace.label:
        drawn |= {"text": [f" <b>{text}</b> " for text in texts], "textposition": f"middle {trace.label}"}
        drawn |= {"textfont": {"size": 13, "shadow": "auto"}, "cliponaxis": False}
    elif texts:
        return drawn | {"text": texts, "hovertemplate": "%{text}" + ("" if name else "<extra></extra>")}
    return drawn | {"hoverinfo": "skip"}


def _axis(axis: Axis, label_width: int) -> dict[str, Any]:
    drawn: dict[str, Any] = {
        "title": {"text": wrapped(axis.title, 36), "standoff": 12},
        "type": "log" if axis.log else "linear",
        "tickformat": ".4~p" if axis.rate else ",.6~g",
        "rangemode": "tozero" if axis.from_zero else "normal",
        "showgrid": axis.log or not axis.labels,
        "zeroline": False,
        "automargin": True,
    }
    if axis.ticks is not None:
        labels = [wrapped(label, label_width) for label in axis.labels or []]
        drawn |= {"tickvals": list(axis.ticks), "ticktext": labels or None, "ticklabeloverflow": "allow"}
    elif axis.log:
        drawn |= {"minorloglabels": "complete", "nticks": 5}
    return drawn | ({"range": np.log10(axis.span).tolist() if axis.log else axis.span} if axis.span else {})


def _domains(count: int, gap: float) -> list[list[float]]:
    width = (1 - gap * (count - 1)) / count
    return [[i * (width + gap), min(1, i * (width + gap) + width)] for i in range(count)]
