"""The paper's Figure 2: the certificate against what might explain it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from boundlab.dashboards import measures, names
from boundlab.dashboards.charts import GREY, axis, figure, safe, side_by_side
from boundlab.dashboards.charts.colouring import Colouring
from boundlab.dashboards.charts.crowd import Crowd, Span
from study.families.metrics import present
from study.reports.pnn import AXES, rank_correlation
from study.results import metric

MOST_MARKERS = 1000
"""Of more runs than this, only the best `MARKERS_IN_A_CROWD` are markers. The rest are a picture."""

MARKERS_IN_A_CROWD = 100


class Scatter:
    """A panel for each of `AXES` that some runs have. They come sorted, best first."""

    def __init__(
        self, runs: pd.DataFrame, bound: str, *, colour: str | None, details: Sequence[str], log: bool
    ) -> None:
        self.crowded = len(runs) > MOST_MARKERS
        self._runs, self._bound, self._log = runs, bound, log
        self._colouring = Colouring(runs, colour)
        self._marked = runs[:MARKERS_IN_A_CROWD] if self.crowded else runs
        self._notes = _notes(self._marked, details)
        self._traces: list[dict[str, Any]] = []
        self._members: list[pd.Index] = []
        self._crowds: dict[str, Crowd] = {}
        self._layout: dict[str, Any] = {"annotations": [], "images": [], **self._colouring.layout()}
        columns = present(runs, AXES)
        self._equal = (
            _diagonal(runs["test_error"], runs[bound]) if "test_error" in columns else pd.Series(dtype=float)
        )
        for number, (column, domain) in enumerate(
            zip(columns, side_by_side(len(columns), 0.04), strict=True), 1
        ):
            self._panel(column, domain, str(number) if number > 1 else "")
        if len(self._equal):
            look = {
                "mode": "lines",
                "line": {"color": GREY, "dash": "dash", "width": 1.2},
                "hoverinfo": "skip",
            }
            self._traces.append({"x": self._equal, "y": self._equal, "name": "Equality"} | look)
        if self.crowded:  # the legend could not hide a part of the picture
            self._layout["legend"] |= {"itemclick": False, "itemdoubleclick": False}
        # Streamlit takes a click as a selection only while dragging is not one. Whatever is left for it or
        # for Plotly to settle, these modes and the margins, costs a second drawing.
        drag, click = ("select", "event") if self.crowded else ("zoom", "event+select")
        self._layout |= {"dragmode": drag, "clickmode": click, "hovermode": "closest", "showlegend": True}
        self.figure = figure(self._traces, 400, margin={"l": 72, "r": 125, "t": 30, "b": 56}, **self._layout)

    @property
    def key(self) -> str:
        """Changes whenever a point's place, by which a selection knows it, comes to mean another run."""
        return f"{abs(hash((*self._runs['run_id'].tolist(), *map(tuple, self._members), self._bound))):x}"

    def picked(self, selection: Mapping[str, Any]) -> set[int]:
        """Return the index of the runs that a selection of Streamlit's holds."""
        points = [point for point in selection["points"] if point["curve_number"] < len(self._members)]
        picked = {self._members[point["curve_number"]][point["point_index"]] for point in points}
        for region in [*selection["box"], *selection["lasso"]] * self.crowded:
            picked.update(self._crowds[region["xref"]].within(region))
        return picked

    def _panel(self, column: str, domain: list[float], suffix: str) -> None:
        runs, bound, x, y = self._runs, self._bound, f"x{suffix}", f"y{suffix}"
        shown = measures.as_shown(self._marked[bound])
        rate = metric(column).rate
        hover = f"<b>{names.plain(bound)} %{{customdata:.2%}}</b><br>{AXES[column]} "
        hover += ("%{x:.2%}" if rate else "%{x:.4~g}") + "%{text}"
        size = 4.5 if self.crowded else 9 if len(runs) < 100 else 7
        for name, marker, index in self._colouring.groups(self._marked.index):
            points = {
                "x": runs[column].loc[index],
                "y": runs[bound].loc[index],
                "customdata": shown.loc[index],
            }
            self._traces.append(
                # A colour with no marker would drop out of the legend.
                {key: values.tolist() or [None] for key, values in points.items()}
                | {
                    "mode": "markers",
                    "marker": {"size": size, "opacity": 0.85} | marker,
                    "xaxis": x,
                    "yaxis": y,
                }
                | {"name": name, "legendgroup": name, "showlegend": bool(name) and not suffix}
                | {"text": self._notes.loc[index].tolist(), "hovertemplate": f"{hover}<extra></extra>"}
            )
            self._members.append(index)
        across = pd.concat([runs[column], self._equal]) if column == "test_error" else runs[column]
        up = pd.concat([runs[bound], self._equal])
        x_axis, y_axis = (
            axis(AXES[column], across, log=self._log, rate=rate),
            axis("" if suffix else names.plain(bound), up, log=self._log, rate=True),
        )
        if self.crowded:
            spans = Span.around(across, log="type" in x_axis), Span.around(up, log="type" in y_axis)
            x_axis["range"], y_axis["range"] = ([span.low, span.high] for span in spans)
            self._crowds[x] = Crowd(runs[column], runs[bound], *spans)
            self._layout["images"].append(
                self._crowds[x].picture(self._colouring.rgb()) | {"xref": x, "yref": y}
            )
        self._layout[f"xaxis{suffix}"] = x_axis | {"domain": domain, "anchor": y}
        self._layout[f"yaxis{suffix}"] = (
            y_axis | {"anchor": x} | ({"matches": "y", "showticklabels": False} if suffix else {})
        )
        if not math.isnan(correlation := rank_correlation(runs, bound, column)):
            self._layout["annotations"].append(
                {
                    "text": f"Rank correlation <b>{correlation:.3f}</b>",
                    "showarrow": False,
                    "font": {"size": 13},
                }
                | {
                    "xref": "paper",
                    "yref": "paper",
                    "x": domain[0],
                    "y": 1,
                    "xanchor": "left",
                    "yanchor": "bottom",
                }
            )


def _notes(runs: pd.DataFrame, settings: Sequence[str]) -> pd.Series:
    notes = pd.Series("", runs.index)
    for name in settings:
        notes += f"<br>{safe(names.plain(name))} " + names.levels(runs[name]).astype(str).map(safe)
    return notes


def _diagonal(errors: pd.Series, bounds: pd.Series) -> pd.Series:
    """Return many points of the line, so that it is right when only one axis is logarithmic."""
    low = max(min(bounds.min(), errors.min()), 0.8 * bounds.min())
    return pd.Series(np.geomspace(low, max(errors.max(), bounds.min()), 30))
