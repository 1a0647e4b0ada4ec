"""How a measure depends on the settings."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go

from boundlab.dashboards import names
from boundlab.dashboards.charts import BLUE, ORANGE, axis, faded, figure, safe, side_by_side, wrapped
from study.families import Metric

_BINS = 6


def importance(shares: Mapping[str, float], height: int) -> go.Figure:
    """Draw each setting's share as a bar."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [wrapped(names.plain(name), 20) for name in shares],
        "x": list(shares.values()),
        "marker": {"color": BLUE, "cornerradius": 3},
        "width": min(0.6, 0.12 * len(shares)),
        "texttemplate": "%{x:.0%}",
        "textposition": "outside",
        "hoverinfo": "skip",
    }
    share = axis("Share of the variance") | {
        "showticklabels": False,
        "range": [0, 1.4 * max(shares.values())],
    }
    return figure([bars], height, xaxis=share, yaxis={"autorange": "reversed"})


def _across(settings: Sequence[str]) -> int:
    return 2 if len(settings) == 4 else min(3, len(settings))


def effects_height(settings: Sequence[str]) -> int:
    """Return the pixels that `effects` takes."""
    return 110 + 180 * math.ceil(len(settings) / _across(settings))


def effect_table(runs: pd.DataFrame, setting: str, measure: Metric) -> pd.DataFrame:
    """Return the best and the quartiles of a measure, for each value of a setting or each range of them."""
    column = runs[setting]
    if names.is_continuous(column):
        groups = pd.qcut(column, _BINS, duplicates="drop")
        labels = column.groupby(groups).max().map(lambda top: f"≤ {top:.3g}").tolist()
    else:
        groups = names.levels(column)
        labels = groups.cat.categories.tolist()
    by = runs[measure.name].groupby(groups)
    table = by.quantile([0.25, 0.5, 0.75]).unstack().set_axis(["low", "median", "high"], axis=1)
    table["best"] = by.max() if measure.higher else by.min()
    return table.set_axis(labels)


def effects(runs: pd.DataFrame, settings: Sequence[str], measure: Metric, *, log: bool) -> go.Figure:
    """Draw a panel for each setting, on one scale."""
    across, height = _across(settings), effects_height(settings)
    columns, rows = (
        side_by_side(across, 0.04),
        side_by_side(math.ceil(len(settings) / across), 85 / height)[::-1],
    )
    tables = [effect_table(runs, setting, measure) for setting in settings]
    reach = pd.concat(tables).stack()
    traces, layout = [], {}
    for place, (setting, table) in enumerate(zip(settings, tables, strict=True)):
        number, first = place + 1, place % across == 0
        at = {"type": "scatter", "x": list(range(len(table))), "xaxis": f"x{number}", "yaxis": f"y{number}"}
        band = at | {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
        middle = {
            "fill": "tonexty",
            "fillcolor": faded(BLUE, 0.28),
            "name": "Middle half",
            "showlegend": not place,
        }
        traces += [band | {"y": table["low"]}, band | {"y": table["high"]} | middle]
        for name, colour, symbol in [("median", BLUE, "circle"), ("best", ORANGE, "diamond")]:
            texts = [measure.shown(value) for value in table[name]]
            traces.append(
                at
                | {"y": table[name], "name": name.capitalize(), "legendgroup": name, "showlegend": not place}
                | {"mode": "lines+markers", "marker": {"color": colour, "symbol": symbol, "size": 7}}
                | {"text": texts, "hovertemplate": "%{text}"}
            )
        ticks = {"tickvals": at["x"], "ticktext": [safe(label) for label in table.index], "showgrid": False}
        layout[f"xaxis{number}"] = (
            axis(names.plain(setting)) | ticks | {"domain": columns[place % across], "anchor": f"y{number}"}
        )
        layout[f"yaxis{number}"] = axis(measure.label if first else "", reach, log=log, rate=measure.rate) | {
            "domain": rows[place // across],
            "anchor": f"x{number}",
            "showticklabels": first,
            "matches": "y" if place else None,
        }
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "reversed"}
    return figure(traces, height, showlegend=True, legend=legend, **layout)
