"""A chart of runs to select from. Too many for a browser to draw quickly become an image."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.path import Path
from PIL import Image

from boundlab.dashboards import chart
from study.reports.picture import Panel, Picture, Trace

MOST_MARKERS = 1000
"""Of more runs than this, only the best `MARKERS_IN_A_CROWD` are markers. The rest are an image."""

MARKERS_IN_A_CROWD = 100
_SIDE = 640  # pixels: twice a panel's, for dense screens
_RADIUS = 4


class Scatter:
    """A picture whose markers stand for `runs`, by their index.

    The runs come sorted, best first. `describe` returns the words that hovering shows for some of them.
    """

    def __init__(
        self, picture: Picture, runs: pd.DataFrame, describe: Callable[[pd.DataFrame], pd.Series]
    ) -> None:
        self.crowded = len(runs) > MOST_MARKERS
        texts, panels = describe(runs[:MARKERS_IN_A_CROWD] if self.crowded else runs), picture.fitted()
        self._crowds = {
            f"x{number}" if number > 1 else "x": _Crowd.of(panel, runs.index)
            for number, panel in enumerate(panels if self.crowded else [], 1)
        }
        panels = [replace(p, traces=[self._marked(trace, texts) for trace in p.traces]) for p in panels]
        self._members = [
            trace.x.index if trace.symbol else pd.Index([]) for p in panels for trace in p.traces
        ]
        # It changes whenever a point's place, by which a selection knows it, comes to mean another run.
        self.key = f"{abs(hash((*runs['run_id'].tolist(), *map(tuple, self._members), panels[0].y.title))):x}"
        for place, crowd in enumerate(self._crowds.values()):
            x, y = (
                replace(axis, span=span.ends, log=span.log)
                for axis, span in [(panels[place].x, crowd.across), (panels[place].y, crowd.up)]
            )
            panels[place] = replace(panels[place], x=x, y=y)
        # Streamlit takes a click as a selection only while dragging is not one. Whatever is left for it or
        # for Plotly to settle, these modes and the margins, costs a second drawing.
        self.figure = chart.figure(
            replace(picture, panels=panels),
            400,
            images=[crowd.image() | {"xref": x, "yref": f"y{x[1:]}"} for x, crowd in self._crowds.items()],
            dragmode="select" if self.crowded else "zoom",
            clickmode="event" if self.crowded else "event+select",
            hovermode="closest",
            margin={"l": 72, "r": 125, "t": 30, "b": 56},
        )
        if self.crowded:  # the legend could not hide a part of the image
            self.figure.layout.legend.update(itemclick=False, itemdoubleclick=False)

    def picked(self, selection: Mapping[str, Any]) -> set[int]:
        """Return the index of the runs that a selection of Streamlit's holds."""
        points = [(self._members[p["curve_number"]], p["point_index"]) for p in selection["points"]]
        picked = {members[place] for members, place in points if len(members)}
        for region in [*selection["box"], *selection["lasso"]] if self.crowded else []:
            picked.update(self._crowds[region["xref"]].within(region))
        return picked

    def _marked(self, trace: Trace, texts: pd.Series) -> Trace:
        if not trace.symbol:
            return trace
        kept, size = trace.x.index.intersection(texts.index, sort=False), 4.5 if self.crowded else trace.size
        return replace(
            trace, x=trace.x.loc[kept], y=trace.y.loc[kept], texts=list(texts.loc[kept]), size=size
        )


@dataclass(frozen=True)
class _Span:
    """An axis's range, in Plotly's terms: as logarithms if the axis is logarithmic."""

    low: float
    high: float
    log: bool

    @classmethod
    def around(cls, values: Sequence[Any], log: bool) -> Self:
        ends = np.nanmin(np.concatenate(values)), np.nanmax(np.concatenate(values))
        low, high = np.log10(ends) if log else ends
        room = 0.04 * (high - low) or 0.05 * abs(high) or 1
        return cls(float(low - room), float(high + room), log)

    @property
    def ends(self) -> tuple[float, float]:
        return (10**self.low, 10**self.high) if self.log else (self.low, self.high)

    def share(self, values: Sequence[float] | pd.Series) -> np.ndarray:
        """Return how far along the axis each value lies, from 0 to 1."""
        array = np.asarray(values, float)
        return ((np.log10(array) if self.log else array) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class _Crowd:
    """A panel's points, each with `x`, `y` and its `shade` in the palette. Earlier ones lie on top."""

    points: pd.DataFrame
    palette: list[tuple[int, ...]]
    across: _Span
    up: _Span

    @classmethod
    def of(cls, panel: Panel, order: pd.Index) -> Self:
        marked = [trace for trace in panel.traces if trace.symbol]
        palette = list(dict.fromkeys(chart.rgb(trace.colour) for trace in marked))
        points = pd.concat(
            pd.DataFrame({"x": trace.x, "y": trace.y, "shade": 1 + palette.index(chart.rgb(trace.colour))})
            for trace in marked
        )
        across = _Span.around([trace.x for trace in panel.traces], panel.x.log)
        up = _Span.around([trace.y for trace in panel.traces], panel.y.log)
        return cls(points.loc[order].dropna(), palette, across, up)

    def image(self) -> dict[str, Any]:
        """Return a layout image with a dot for each point."""
        column = (self.across.share(self.points["x"]) * _SIDE).astype(int)
        row = ((1 - self.up.share(self.points["y"])) * _SIDE).astype(int)
        owner, places = np.full(_SIDE * _SIDE, len(row)), np.arange(len(row))
        for down, right in np.ndindex(2 * _RADIUS + 1, 2 * _RADIUS + 1):
            if np.hypot(down - _RADIUS, right - _RADIUS) < _RADIUS + 0.3:
                np.minimum.at(owner, (row + down - _RADIUS) * _SIDE + column + right - _RADIUS, places)
        # A byte for a pixel is quicker to pack than four.
        image = Image.fromarray(
            np.append(self.points["shade"], 0).astype(np.uint8)[owner].reshape(_SIDE, _SIDE)
        )
        image.putpalette(bytes(3) + b"".join(map(bytes, self.palette)))
        png = io.BytesIO()
        image.save(png, "png", compress_level=1, transparency=bytes([0, *[220] * len(self.palette)]))
        return {
            "source": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
            "x": self.across.low,
            "y": self.up.high,
            "sizex": self.across.high - self.across.low,
            "sizey": self.up.high - self.up.low,
            "sizing": "stretch",
            "layer": "below",
        }

    def within(self, region: Mapping[str, Any]) -> pd.Index:
        """Return the index of the points inside a box, given by two corners, or a lasso."""
        x, y = self.across.share(region["x"]), self.up.share(region["y"])
        outline = np.c_[x[[0, 1, 1, 0]], y[[0, 0, 1, 1]]] if len(x) == 2 else np.c_[x, y]
        places = np.c_[self.across.share(self.points["x"]), self.up.share(self.points["y"])]
        return self.points.index[Path(outline).contains_points(places)]
