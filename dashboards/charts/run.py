"""One run: its certificate's parts, its what-ifs and its training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from boundlab.bounds import Certificate
from boundlab.bounds.promise import percent
from boundlab.dashboards import anatomy, measures, names
from boundlab.dashboards.charts import BLUE, COLOURS, GREEN, GREY, ORANGE, axis, figure, safe, side_by_side
from boundlab.dashboards.charts.gp import SKETCH
from study.families.registry import built_in_metrics
from study.families.stages import Curves

_RIVALS = {"holdout_bound": GREEN, "majority_error": GREY, "test_error": GREY}
_ACROSS = 4
_LINES = ({"color": BLUE}, {"color": ORANGE, "dash": "dash"})


def parts(totals: Mapping[str, float], run: pd.Series) -> go.Figure:
    """Draw the terms as steps up to the certificate, and its rivals below it."""
    steps, start = [], 0.0
    for index, (name, total) in enumerate(totals.items()):
        sign, colour = ("+", COLOURS[5]) if index else ("", BLUE)
        steps.append((name, start, total - start, colour, f"{sign}{total - start:.2%}"))
        start = total
    rivals = [name for name in _RIVALS if pd.notna(run.get(name))]
    # A majority-class error far above the rest would flatten them, so its bar may run off the chart.
    reach = max(
        run[name]
        for name in ["certificate", *rivals]
        if name != "majority_error" or run[name] < 2 * run["certificate"]
    )
    for name, colour in ({"certificate": ORANGE} | {name: _RIVALS[name] for name in rivals}).items():
        text = measures.measure_text(name, run[name]) + " (off the scale)" * bool(run[name] > reach)
        steps.append((names.plain(name), 0, min(run[name], 1.2 * reach), colour, text))
    labels, bases, lengths, colours, texts = zip(*steps, strict=True)
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": labels,
        "base": bases,
        "x": lengths,
        "marker": {"color": colours},
        "text": texts,
        "textposition": ["inside" if length > reach else "outside" for length in lengths],
        "insidetextfont": {"color": "white"},
        "hoverinfo": "skip",
    }
    error = axis("Error", rate=True) | {"range": [0, 1.2 * reach]}
    return figure([bars], 370, xaxis=error, yaxis={"autorange": "reversed"}, bargap=0.3)


def what_ifs(evidence: Certificate, rows: int, confidence: float | None) -> go.Figure:
    """Draw the what-ifs against the rows, with the chosen one and the real certificate marked."""
    counts = np.unique(
        np.geomspace(evidence.n_cert / 4, 100 * evidence.n_cert, 40).round().clip(1).astype(int)
    )
    values = [anatomy.what_if(evidence, int(count), confidence) for count in counts]

    def trace(name: str, x: list[int], y: list[float]) -> dict[str, object]:
        hover: dict[str, object] = {
            "text": [percent(value) for value in y],
            "hovertemplate": "%{x:,} rows: %{text}",
        }
        return {"type": "scatter", "name": name, "x": x, "y": y, "mode": "markers"} | hover

    traces = [
        trace("What-if", counts.tolist(), values)
        | {"mode": "lines", "line": {"color": BLUE, "dash": "dash"}},
        trace("What-if", [rows], [anatomy.what_if(evidence, rows, confidence)])
        | {
            "marker": {"color": BLUE, "size": 13, "symbol": "circle-open", "line": {"width": 2}},
            "showlegend": False,
        },
        trace("Certificate", [evidence.n_cert], [float(evidence)])
        | {"marker": {"color": ORANGE, "size": 11}},
    ]
    axes = {
        "xaxis": axis("Certification rows", pd.Series(counts), log=True) | {"tickformat": ","},
        "yaxis": axis("Error", rate=True),
    }
    return figure(traces, 285, showlegend=True, legend={"x": 1, "xanchor": "right", "y": 0.98}, **axes)


def course(curves: Curves) -> Curves:
    """Keep the curves that follow the training."""
    return {
        n: points
        for n, points in curves.items()
        if SKETCH not in n and n != "fit/final" and any(v for _, v in points)
    }


def training(runs: Mapping[str, Curves]) -> go.Figure:
    """Draw a panel for each curve, with a line for each run."""
    order = sorted(
        {n for curves in runs.values() for n in curves}, key=lambda n: ([*built_in_metrics(), n].index(n), n)
    )
    down = -(-len(order) // _ACROSS)
    height = 60 + 200 * down
    across, rows = side_by_side(min(_ACROSS, len(order)), 0.09), side_by_side(down, 80 / height)[::-1]
    traces, layout = list[dict[str, Any]](), dict[str, Any]()
    for place, name in enumerate(order):
        number, (stage, _, measure) = place + 1, name.partition("/")
        for (label, curves), line in zip(runs.items(), _LINES, strict=False):
            if name in curves:
                steps, values = zip(*curves[name], strict=True)
                traces.append(
                    {"type": "scatter", "x": steps, "y": values, "xaxis": f"x{number}", "yaxis": f"y{number}"}
                    | {"mode": "lines+markers" if len(steps) < 30 else "lines", "line": line, "name": label}
                    | {"legendgroup": label, "showlegend": all(trace["name"] != label for trace in traces)}
                    | {"text": [safe(measures.measure_text(measure, v)) for v in values]}
                    | {"hovertemplate": "%{x}: %{text}<extra></extra>"}
                )
        counted = axis("Epoch" if stage in ("prior", "posterior") else "Iteration") | {
            "dtick": 1 if max(steps) < 6 else None
        }
        layout[f"xaxis{number}"] = counted | {"domain": across[place % _ACROSS], "anchor": f"y{number}"}
        layout[f"yaxis{number}"] = axis(names.plain(name if name in built_in_metrics() else measure)) | {
            "domain": rows[place // _ACROSS],
            "anchor": f"x{number}",
        }
    legend = {"orientation": "h", "y": 1.03, "yanchor": "bottom"}
    return figure(traces, height, showlegend=len(runs) > 1, legend=legend, **layout)
