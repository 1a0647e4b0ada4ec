"""Parallel coordinates, from plain lines: Plotly's own need WebGL, and a projector loses their hairlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from boundlab.dashboards import measures, names
from boundlab.dashboards.charts import BLUE, COLOURS, GREY, ORANGE, faded, figure, safe, wrapped

_TICKS = 5


def parallel(runs: pd.DataFrame, settings: Sequence[str], measure: str) -> go.Figure:
    """Draw each run as a line through its settings to its result. The runs come sorted, best first."""
    columns, count = [*settings, measure], len(runs)
    axes = [
        _scale(runs[name], name) if name == measure or names.is_continuous(runs[name]) else _steps(runs[name])
        for name in columns
    ]
    # A gap after each run lets one trace hold many.
    heights = np.column_stack([*(height for height, _ in axes), np.full(count, np.nan)]).astype(np.float32)
    width = float(np.clip(14 / np.sqrt(count), 0.3, 2))
    tenth, half = -(-count // 10), -(-count // 2)
    groups = [
        ("The rest", heights[half:], faded(GREY, 0.4), width),
        ("The better half", heights[tenth:half], faded(COLOURS[5], 0.55), width),
        ("The best tenth", heights[1:tenth], BLUE, 1.3 * width),
        ("The best run", heights[:1], ORANGE, 3.5),
    ]
    traces: list[dict[str, Any]] = [
        {"x": np.tile(np.arange(len(columns) + 1), len(lines)), "y": lines.ravel(), "name": name}
        | {"mode": "lines", "hoverinfo": "skip", "line": {"color": colour, "width": thick, "simplify": False}}
        for name, lines, colour, thick in groups
        if len(lines)
    ]
    ticks = [(place, height, text) for place, (_, marks) in enumerate(axes) for height, text in marks]
    x, y, texts = zip(*ticks, strict=True)
    traces.append(
        {"x": x, "y": y, "text": [f"<b>{safe(text)}</b> " for text in texts], "showlegend": False}
        | {
            "mode": "markers+text",
            "marker": {"color": GREY, "size": 6},
            "hoverinfo": "skip",
            "cliponaxis": False,
        }
        | {"textposition": ["middle right" if place == len(settings) else "top left" for place in x]}
        | {"textfont": {"size": 13, "shadow": "auto"}}
    )
    labels = {
        "tickvals": list(range(len(columns))),
        "ticktext": [wrapped(names.plain(name), 16) for name in columns],
    }
    across = labels | {
        "side": "top",
        "tickangle": 0,
        "ticklabeloverflow": "allow",
        "showgrid": True,
        "gridcolor": GREY,
        "zeroline": False,
        "tickfont": {"size": 13},
    }
    return figure(
        traces,
        420,
        xaxis=across | {"range": [-0.06 * len(columns), 1.06 * len(columns) - 1], "fixedrange": True},
        yaxis={"visible": False, "range": [-0.07, 1.1], "fixedrange": True},
        margin={"l": 16, "r": 16, "t": 55, "b": 0},
        showlegend=True,
        legend={
            "orientation": "h",
            "traceorder": "reversed",
            "itemsizing": "constant",
            "y": 0,
            "yanchor": "top",
        },
    )


def _scale(column: pd.Series, name: str) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """Return each run's height on an axis of numbers, and the axis's ticks."""
    low, high = column.min(), column.max()
    log = 0 < 5 * low < high
    ticks = (np.geomspace if log else np.linspace)(low, high, _TICKS if high > low else 1)
    values, marks = (np.log(a) if log else a for a in (column.to_numpy(float), ticks))
    length = marks[-1] - marks[0] or 1
    labels = [
        ((mark - marks[0]) / length, measures.measure_text(name, t))
        for mark, t in zip(marks, ticks, strict=True)
    ]
    return (values - marks[0]) / length, labels


def _steps(column: pd.Series) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """The same for an axis with a step for each value."""
    levels = names.levels(column).cat
    steps = np.linspace(0, 1, len(levels.categories))
    # The runs of a grid would hide each other, so each is set a little aside.
    aside = np.linspace(-0.03, 0.03, len(column))
    return steps[levels.codes] + aside, list(zip(steps, levels.categories, strict=True))
