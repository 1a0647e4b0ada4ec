"""A chart of runs to select from. Too many for a browser to draw quickly become an image."""

import base64
import io
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.path import Path
from PIL import Image

from boundlab.dashboards import chart
from study.reports.picture import Axis, Panel, Picture, Trace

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
        panels = [_spanned(panel) for panel in panels] if self.crowded else panels
        self._crowds = {
            f"x{number}" if number > 1 else "x": _Crowd(panel, runs.index)
            for number, panel in enumerate(panels if self.crowded else [], 1)
        }
        panels = [replace(p, traces=[self._marked(trace, texts) for trace in p.traces]) for p in panels]
        self._members = [
            trace.x.index if trace.symbol else pd.Index([]) for p in panels for trace in p.traces
        ]
        # It changes whenever a point's place, by which a selection knows it, comes to mean another run.
        self.key = f"{abs(hash((*runs['run_id'].tolist(), *map(tuple, self._members), panels[0].y.title))):x}"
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


def _spanned(panel: Panel) -> Panel:
    """Fix a panel's axes around its points, with some room, so that an image can lie under them."""

    def around(axis: Axis, values: list[Any]) -> Axis:
        every = _along(axis, np.concatenate(values))
        low, high = np.nanmin(every), np.nanmax(every)
        room = 0.04 * (high - low) or 0.05 * abs(high) or 1
        low, high = float(low - room), float(high + room)
        return replace(axis, span=(10**low, 10**high) if axis.log else (low, high))

    x, y = around(panel.x, [t.x for t in panel.traces]), around(panel.y, [t.y for t in panel.traces])
    return replace(panel, x=x, y=y)


def _along(axis: Axis, values: Any) -> np.ndarray:
    """Return values in Plotly's terms: as logarithms if the axis is logarithmic."""
    return np.log10(np.asarray(values, float)) if axis.log else np.asarray(values, float)


class _Crowd:
    """The markers of a panel whose axes are fixed. Those that come earlier in `order` lie on top."""

    def __init__(self, panel: Panel, order: pd.Index) -> None:
        marked = [trace for trace in panel.traces if trace.symbol]
        self._panel, self._palette = panel, list(dict.fromkeys(chart.rgb(trace.colour) for trace in marked))
        points = pd.concat(
            pd.DataFrame({"x": t.x, "y": t.y, "shade": 1 + self._palette.index(chart.rgb(t.colour))})
            for t in marked
        )
        self._points = points.loc[order].dropna()

    def image(self) -> dict[str, Any]:
        """Return a layout image with a dot for each point."""
        (left, bottom), (right, top) = self._places({"x": self._panel.x.span, "y": self._panel.y.span})
        shares = (self._places(self._points) - [left, top]) / [right - left, bottom - top]
        column, row = (shares * _SIDE).astype(int).T
        owner, places = np.full(_SIDE * _SIDE, len(row)), np.arange(len(row))
        for down, aside in np.ndindex(2 * _RADIUS + 1, 2 * _RADIUS + 1):
            if np.hypot(down - _RADIUS, aside - _RADIUS) < _RADIUS + 0.3:
                np.minimum.at(owner, (row + down - _RADIUS) * _SIDE + column + aside - _RADIUS, places)
        # A byte for a pixel is quicker to pack than four.
        image = Image.fromarray(
            np.append(self._points["shade"], 0).astype(np.uint8)[owner].reshape(_SIDE, _SIDE)
        )
        image.putpalette(bytes(3) + b"".join(map(bytes, self._palette)))
        png = io.BytesIO()
        image.save(png, "png", compress_level=1, transparency=bytes([0, *[220] * len(self._palette)]))
        return {
            "source": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
            "x": left,
            "y": top,
            "sizex": right - left,
            "sizey": top - bottom,
            "sizing": "stretch",
            "layer": "below",
        }

    def within(self, region: Mapping[str, Any]) -> pd.Index:
        """Return the index of the points inside a box, given by two corners, or a lasso."""
        outline = self._places(region)
        if len(outline) == 2:
            outline = np.c_[outline[[0, 1, 1, 0], 0], outline[[0, 0, 1, 1], 1]]
        return self._points.index[Path(outline).contains_points(self._places(self._points))]

    def _places(self, points: Any) -> np.ndarray:
        return np.c_[_along(self._panel.x, points["x"]), _along(self._panel.y, points["y"])]
