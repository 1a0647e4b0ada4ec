"""Plotly charts of a study's runs."""

import html
from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from study.reports.text import bound_text


def certificate_scatter(
    runs: pd.DataFrame, x: str, x_title: str, y: str, *, colour: str, details: Sequence[str], log: bool
) -> go.Figure:
    """Plot a certificate against the column `x`, with one colour for each value of the setting `colour`."""
    figure = go.Figure()
    groups = list(runs.groupby(colour))
    shades = sample_colorscale(
        "viridis", [0.15 + 0.75 * i / max(1, len(groups) - 1) for i in range(len(groups))]
    )
    for (value, own), shade in zip(groups, shades, strict=True):
        notes = [
            "<br>".join(
                [
                    f"certificate {bound_text(run[y])}",
                    *(html.escape(f"{name} = {run[name]}") for name in details),
                ]
            )
            for run in own[[y, *details]].to_dict("records")
        ]
        figure.add_scatter(
            x=own[x],
            y=own[y],
            mode="markers",
            name=html.escape(str(value)),
            marker={"color": shade, "size": 6, "opacity": 0.8},
            text=notes,
            hovertemplate=f"{x_title} %{{x:.4g}}<br>%{{text}}<extra></extra>",
        )
    if x == "test_error":
        ends = [runs[x][runs[x] > 0].min(), runs[y].max()]
        line = {"color": "grey", "dash": "dash", "width": 1}
        figure.add_scatter(x=ends, y=ends, mode="lines", line=line, showlegend=False, hoverinfo="skip")
    figure.update_xaxes(_axis(runs[x], x_title, log))
    figure.update_yaxes(_axis(runs[y], "Certificate", log))
    figure.update_layout(
        height=420,
        margin={"l": 0, "r": 10, "t": 30, "b": 0},
        showlegend=True,
        legend={"orientation": "h", "y": -0.22, "yanchor": "top", "title": {"text": colour, "side": "top"}},
    )
    return figure


def _axis(values: pd.Series, title: str, log: bool) -> dict[str, Any]:
    if not log or (values <= 0).any():  # a logarithmic axis would drop the runs at zero without a word
        return {"title": title}
    axis = {"title": title, "type": "log", "tickformat": "~g"}
    if values.max() > 100 * values.min():
        return axis | {"dtick": 1}
    if values.max() > 3 * values.min():
        return axis | {"tickvals": [step * 10.0**power for power in range(-9, 9) for step in (1, 2, 3, 5)]}
    return axis | {"minorloglabels": "complete"}
