"""One command's result: its claims, or its GP's brackets."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from boundlab.bounds.promise import lower_text, upper_text
from boundlab.dashboards.charts import BLUE, ORANGE, axis, faded, figure, safe
from study.reports.accounts.account import Bar


def _spans(
    labels: Sequence[str],
    spans: Sequence[tuple[float, float]],
    dots: Sequence[float | None],
    texts: Sequence[str],
    across: dict[str, Any],
) -> go.Figure:
    """Draw a bar and a dot on each line, with its words to the right."""
    places = list(range(len(labels)))
    bars = {"type": "bar", "orientation": "h", "y": places, "base": [low for low, _ in spans], "width": 0.45}
    bars |= {
        "x": [high - low for low, high in spans],
        "marker": {"color": faded(BLUE, 0.55)},
        "hoverinfo": "skip",
    }
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": dots,
        "y": places,
        "marker": {"color": ORANGE, "size": 11},
    }
    down = {
        "tickvals": places,
        "range": [len(places) - 0.4, -0.6],
        "showgrid": False,
        "automargin": True,
        "tickfont": {"size": 14},
    }
    left, right = (down | {"ticktext": [safe(text) for text in words]} for words in (labels, texts))
    beside = {"type": "scatter", "x": [None], "y": [0], "yaxis": "y2"}
    traces: list[Any] = [bars, points | {"hoverinfo": "skip", "cliponaxis": False}, beside]
    return figure(
        traces,
        90 + 32 * len(places),
        xaxis=across,
        yaxis=left,
        yaxis2=right | {"overlaying": "y", "side": "right"},
    )


def claims(bars: Sequence[Bar]) -> go.Figure:
    """Draw each claim's estimate and bound."""
    return _spans(
        [bar.name if len(bar.name) < 60 else f"{bar.name[:28]}...{bar.name[-28:]}" for bar in bars],
        [(0, bar.bound) if bar.upper else (bar.bound, 1) for bar in bars],
        [bar.estimate for bar in bars],
        [f"at {'most' if bar.upper else 'least'} {bar.text} ({bar.count})" for bar in bars],
        axis("", rate=True) | {"range": [0, 1]},
    )


def brackets(summary: Mapping[str, Any]) -> go.Figure:
    """Draw the deterministic bracket and the tight one, with the exact value where it is known."""
    spans = {"Always": (summary["lml_lower"], summary["lml_upper"])}
    if summary.get("lml_tight_steps"):
        spans[f"But for a chance of {summary['lml_tight_delta']:g}"] = (
            summary["lml_tight_lower"],
            summary["lml_tight_upper"],
        )
    low, high = spans["Always"]
    return _spans(
        list(spans),
        list(spans.values()),
        [summary["lml_exact"]] * len(spans),
        [f"{lower_text(lower, 2)} to {upper_text(upper, 2)}" for lower, upper in spans.values()],
        axis("Nats")
        | {"range": [low - 1 - (high - low) / 20, high + 1 + (high - low) / 20], "tickformat": ",.6~r"},
    )
