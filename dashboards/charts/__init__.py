"""Plotly figures, and the look that they share. Every colour shows on white and on black."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from study.reports.render.style import COLOURS as _ON_PAPER

GREY = "#8a8f98"
COLOURS = [{"#000000": GREY, "#0072B2": "#1f83c4", "#F0E442": "#c9bc1f"}.get(c, c) for c in _ON_PAPER]
BLUE, ORANGE, GREEN = COLOURS[:3]
SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x"]


def safe(text: object) -> str:
    """Keep Plotly from reading the user's text as markup."""
    return html.escape(str(text), quote=False)


def wrapped(text: object, width: int) -> str:
    """Make it safe, and break it into lines. Plotly would cut a long label off, or leave it out."""
    return "<br>".join(map(safe, textwrap.wrap(str(text), width)))


def faded(colour: str, opacity: float) -> str:
    """Return #rrggbb with an opacity."""
    return f"rgba({','.join(str(byte) for byte in bytes.fromhex(colour[1:]))},{opacity})"


def axis(
    title: str, values: pd.Series | None = None, *, log: bool = False, rate: bool = False
) -> dict[str, Any]:
    """Return an axis with plain numbers on it, or percentages for a `rate`."""
    plain = {"title": {"text": wrapped(title, 36), "standoff": 12}, "showgrid": True, "zeroline": False}
    plain |= {"tickformat": ".4~p"} if rate else {}
    if (
        values is None or not log or not values.min() > 0
    ):  # a logarithmic axis would drop zeros without a word
        return plain
    plain = {"type": "log", "tickformat": "~g"} | plain
    if values.max() > 100 * values.min():
        return plain | {"dtick": 1}
    if values.max() > 3 * values.min():
        steps = (1, 2, 5) if values.max() > 12 * values.min() else (1, 2, 3, 5, 7)
        return plain | {"tickvals": [step * 10.0**power for power in range(-9, 9) for step in steps]}
    return plain | {"minorloglabels": "complete", "nticks": 5}


def side_by_side(count: int, gap: float) -> list[list[float]]:
    """Return the horizontal domains of that many panels."""
    width = (1 - gap * (count - 1)) / max(1, count)
    return [[i * (width + gap), min(1, i * (width + gap) + width)] for i in range(count)]


def figure(traces: Sequence[dict[str, Any]], height: int, **layout: Any) -> go.Figure:
    """Return a figure with room above it for the buttons."""
    base = {"height": height, "margin": {"l": 64, "r": 8, "t": 30, "b": 50}, "showlegend": False}
    base["modebar"] = {"bgcolor": "rgba(0,0,0,0)", "color": GREY, "activecolor": BLUE}
    return go.Figure(list(traces), base | layout)
