"""Gaussian processes. The runs come with a `variant`, and each method has the colour of the reports."""

import json
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from boundlab.dashboards import measures, names
from boundlab.dashboards.charts import BLUE, COLOURS, GREY, ORANGE, SYMBOLS, axis, faded, figure, safe
from study.families.stages import Curves
from study.reports.gp_layout import COLOUR_ORDER, checkpoints
from study.tracking.records import Logged

SKETCH = "fit/sketch/"
_DASHES = ["solid", "dash", "dashdot", "longdash", "longdashdot"]
_HEIGHT = 380
_LEGEND = {
    "showlegend": True,
    "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "tracegroupgap": 0},
}


def _variants(runs: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the start of each variant's trace, and its runs."""
    for method, of_method in runs.groupby("method", sort=False):
        index = COLOUR_ORDER.index(method)
        for (name, own), dash in zip(of_method.groupby("variant", sort=False), cycle(_DASHES)):
            look = {
                "line": {"color": COLOURS[index], "dash": dash},
                "marker": {"symbol": SYMBOLS[index], "size": 7},
            }
            yield (
                {"type": "scatter", "mode": "lines+markers", "name": safe(name), "legendgroup": safe(name)}
                | look,
                own,
            )


def _points(x: Any, y: Any, measure: str) -> dict[str, Any]:
    texts = [measures.measure_text(measure, value) for value in y]
    return {"x": list(x), "y": list(y), "text": texts, "hovertemplate": "%{text}"}


def against_inducing_points(runs: pd.DataFrame, measure: str, title: str, *, log: bool = False) -> go.Figure:
    """Draw a measure's mean over splits against M. A method without inducing points is a level line."""
    sized = runs[runs["method"] != "exact"]
    ticks = sorted((sized if len(sized) else runs)["n_inducing"].unique().tolist())
    if len(ticks) == 1:
        return by_variant(runs, measure, title, log=log)
    traces = []
    for trace, own in _variants(runs.dropna(subset=measure)):
        means = own.groupby("n_inducing")[measure].mean()
        if own["method"].iloc[0] == "exact":
            ends = [ticks[0] / 1.2, ticks[-1] * 1.2]
            traces.append(trace | _points(ends, [means.mean()] * 2, measure) | {"mode": "lines"})
            continue
        traces.append(trace | _points(means.index, means, measure))
        if measure == "lower_per_row" and "exact_per_row" in own:
            exact = own.groupby("n_inducing")["exact_per_row"].mean(skipna=False)
            dotted = {"line": trace["line"] | {"dash": "dot", "width": 1}, "showlegend": False}
            hollow = {"marker": {"symbol": "circle-open", "size": 6}, "hovertemplate": "exact %{text}"}
            traces.append(trace | _points(exact.index, exact, "exact_per_row") | dotted | hollow)
    sizes = axis(names.plain("n_inducing")) | {"type": "log", "tickvals": ticks}
    return figure(traces, _HEIGHT, xaxis=sizes, yaxis=axis(title, runs[measure], log=log), **_LEGEND)


def against_time(runs: pd.DataFrame, measure: str) -> go.Figure:
    """Draw the course of each variant's fit at its largest M, on the first split."""
    traces = []
    for trace, own in _variants(runs.dropna(subset=measure)):
        run = own.sort_values(["n_inducing", "seed"], ascending=[False, True]).head(1)
        values = checkpoints(run, measure).iloc[0].dropna()
        seconds = [*checkpoints(run, "seconds").iloc[0][values.index], run["fit_seconds"].iloc[0]]
        traces.append(trace | _points(seconds, [*values, run[measure].iloc[0]], measure))
    clock = axis("Seconds of training", pd.Series([x for trace in traces for x in trace["x"]]), log=True)
    return figure(traces, _HEIGHT, xaxis=clock, yaxis=axis(names.plain(measure)), **_LEGEND)


def _largest(own: pd.DataFrame) -> pd.DataFrame:
    return own[own["n_inducing"] == own["n_inducing"].max()]


def _by_variant(traces: list[dict[str, Any]], rows: int, title: str) -> go.Figure:
    variants = {"autorange": "reversed", "type": "category"}
    return figure(traces, 110 + 26 * rows, xaxis=axis(title), yaxis=variants)


def brackets(runs: pd.DataFrame) -> go.Figure:
    """Draw each variant's bracket at its largest M, with the exact value where it is known."""
    traces = []
    for trace, own in _variants(runs):
        means = _largest(own).filter(regex="_per_row$").mean(skipna=False)
        ends = {name: means[name] for name in ("lower_per_row", "upper_per_row")}
        texts = [f"{names.plain(name)} {measures.measure_text(name, value)}" for name, value in ends.items()]
        colour = trace["line"]["color"]
        traces.append(
            trace
            | {"x": list(ends.values()), "y": [trace["name"]] * 2, "text": texts, "hovertemplate": "%{text}"}
            | {"line": {"color": faded(colour, 0.5), "width": 9}}
            | {"marker": {"symbol": "line-ns", "size": 12, "line": {"color": colour, "width": 2}}}
        )
        exact = {"x": [means.get("exact_per_row")], "y": [trace["name"]], "hovertemplate": "Exact %{x:.4f}"}
        traces.append(
            trace | exact | {"mode": "markers", "marker": {"color": colour, "symbol": "diamond", "size": 11}}
        )
    return _by_variant(traces, runs["variant"].nunique(), "LML (nats per row)")


def by_variant(runs: pd.DataFrame, measure: str, title: str, *, log: bool = False) -> go.Figure:
    """Draw a labelled dot for each variant's mean at its largest M."""
    traces: list[dict[str, Any]] = []
    for trace, own in _variants(runs.dropna(subset=measure)):
        mean = _largest(own)[measure].mean()
        dot = {
            "x": [mean],
            "y": [trace["name"]],
            "marker": trace["marker"] | {"size": 11, "color": trace["line"]["color"]},
        }
        label = {
            "mode": "markers+text",
            "text": [measures.measure_text(measure, mean)],
            "textposition": "middle right",
        }
        traces.append(trace | dot | label | {"hoverinfo": "skip", "cliponaxis": False})
    means = pd.Series([trace["x"][0] for trace in traces])
    across = axis(title, means, log=log and means.max() > 100 * means.min()) | {
        "tickformat": ".3~g",
        "tickangle": 0,
    }
    if "type" not in across:  # from zero, so that a tiny difference looks tiny
        across |= {"rangemode": "tozero"}
    return _by_variant(traces, len(traces), title).update_layout(xaxis=across, margin_r=60)


def slacks(runs: pd.DataFrame, columns: list[str]) -> go.Figure:
    """Draw what each bound on the log-determinant takes off the LML, against M."""
    means = runs[columns].div(runs["n_train"], axis=0).groupby(runs["n_inducing"]).mean().dropna(how="all")
    bounds = [name.removeprefix("slack_").replace("_", "-") for name in columns]
    places = {name: place for place, name in enumerate(COLOUR_ORDER) if name in bounds}
    spare = cycle(place for place in range(len(COLOURS)) if place not in places.values())
    traces = []
    for name, bound in zip(columns, bounds, strict=True):
        place = places[bound] if bound in places else next(spare)
        marker = {"symbol": SYMBOLS[place % len(SYMBOLS)], "size": 7}
        look = {"mode": "lines+markers", "line": {"color": COLOURS[place]}, "marker": marker}
        traces.append(look | {"name": safe(bound)} | _points(means.index, means[name], name))
    sizes = axis(names.plain("n_inducing")) | {"type": "log", "tickvals": means.index.tolist()}
    slack = axis("Slack (nats per row)", means.stack().dropna(), log=True)
    return figure(traces, _HEIGHT, xaxis=sizes, yaxis=slack, **_LEGEND)


def fit(curves: Curves, run: Logged) -> go.Figure:
    """Draw a fit to one-input data with its predictive intervals."""
    series = {
        name.removeprefix(SKETCH): np.array(points)[:, 1]
        for name, points in curves.items()
        if name.startswith(SKETCH)
    }
    x, mean, std = series["x"], series["mean"], series["std"]
    traces: list[dict[str, Any]] = [
        {"x": [*x, *x[::-1]], "y": [*(mean + z * std), *(mean - z * std)[::-1]], "name": f"{share} interval"}
        | {"mode": "none", "fill": "toself", "fillcolor": faded(BLUE, opacity), "hoverinfo": "skip"}
        for share, z, opacity in [("95%", 1.96, 0.3), ("50%", 0.6745, 0.4)]
    ]
    traces.append({"x": x, "y": mean, "name": "Mean", "mode": "lines", "line": {"color": BLUE, "width": 2.5}})
    for part, name, colour, symbol in [
        ("train", "Training rows", GREY, "circle"),
        ("test", "Test rows", ORANGE, "x"),
    ]:
        if f"{part}_x" in series:
            marker = {"color": colour, "symbol": symbol, "size": 6}
            traces.append(
                {
                    "x": series[f"{part}_x"],
                    "y": series[f"{part}_y"],
                    "name": name,
                    "mode": "markers",
                    "marker": marker,
                }
            )
    across, up = json.loads(run.tags.get("axes", '["Input", "Target"]'))
    return figure(traces, 420, xaxis=axis(across), yaxis=axis(up), **_LEGEND)
