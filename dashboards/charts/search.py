"""The course of a search."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from boundlab.dashboards.charts import BLUE, GREY, ORANGE, axis, faded, figure
from study.families import Metric
from study.tracking.records import Logged

_MOST_POINTS = 1000
_LEGEND: dict[str, Any] = {"showlegend": True, "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"}}


def cpu_seconds(runs: Iterable[Logged]) -> list[float]:
    """Return the time that has been spent when each run ends. A stage that runs share counts once."""
    seen, total, totals = set[str](), 0.0, []
    for run in runs:
        stages = dict(
            zip(run.tags.get("stages", "").split(), run.tags.get("stage_seconds", "").split(), strict=False)
        )
        total += run.metrics.get("seconds", 0) - sum(float(stages[key]) for key in stages.keys() & seen)
        seen.update(stages)
        totals.append(total)
    return totals


def best_so_far(spent: pd.Series, runs: pd.DataFrame, measure: Metric) -> go.Figure:
    """Draw each run's result, and the best until then."""
    values = runs[measure.name].dropna()
    best = values.cummax() if measure.higher else values.cummin()
    steps, some = (
        best[best.ne(best.shift()) | (best.index == best.index[-1])],
        values.iloc[:: 1 + len(values) // _MOST_POINTS],
    )
    traces = [
        {"type": "scatter", "x": spent[points.index], "y": points, "name": name, **look}
        | {"text": points.map(measure.shown), "hovertemplate": "%{text}"}
        for name, points, look in (
            ("A run", some, {"mode": "markers", "marker": {"color": faded(BLUE, 0.7), "size": 7}}),
            (
                "The best so far",
                steps,
                {"mode": "lines", "line": {"color": ORANGE, "shape": "hv", "width": 3}},
            ),
        )
    ]
    up = axis(measure.label, values, log=values.max() > 3 * values.min(), rate=measure.rate)
    return figure(traces, 360, xaxis=axis("CPU seconds") | {"rangemode": "tozero"}, yaxis=up, **_LEGEND)


def pruned_curves(
    curves: Sequence[tuple[str, list[tuple[int, float]]]], title: str, rungs: Iterable[int]
) -> go.Figure:
    """Draw the runs' curves, with a cross where a pruned one ends and a line at each rung."""
    traces = []
    for status, colour in (("pruned", GREY), ("finished", BLUE)):
        own = [points for each, points in curves if each == status and points]
        joined = [point for points in own for point in (*points, (None, None))]
        at = {"type": "scatter", "name": status.title(), "legendgroup": status, "hoverinfo": "skip"}
        line = {"mode": "lines", "line": {"color": colour, "width": 1.3}}
        traces.append(at | line | {"x": [x for x, _ in joined], "y": [y for _, y in joined]})
        if status == "pruned":
            ends = {"x": [points[-1][0] for points in own], "y": [points[-1][1] for points in own]}
            traces.append(
                at
                | ends
                | {"mode": "markers", "marker": {"color": ORANGE, "symbol": "x"}, "showlegend": False}
            )
    rule = {
        "type": "line",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": GREY, "dash": "dot", "width": 1},
    }
    steps, values = (pd.Series([point[part] for _, points in curves for point in points]) for part in (0, 1))
    axes = {"xaxis": axis("Step", steps, log=True), "yaxis": axis(title, values, log=True)}
    return figure(traces, 380, shapes=[rule | {"x0": rung, "x1": rung} for rung in rungs], **axes, **_LEGEND)
