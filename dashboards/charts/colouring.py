"""Colouring runs by a setting: numbers along a ramp, and words with a shape as well."""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array

from boundlab.dashboards import names
from boundlab.dashboards.charts import COLOURS, SYMBOLS, safe


def _ramp(shares: np.ndarray) -> np.ndarray:
    """Viridis without its ends, which fade into one background or the other."""
    return colormaps["viridis"](0.32 + 0.53 * shares)


class Colouring:
    """The colours of some runs. With no setting they all have the first."""

    def __init__(self, runs: pd.DataFrame, setting: str | None) -> None:
        self._title = {"text": safe(names.plain(setting or ""))}
        self._values = runs[setting] if setting else pd.Series("", runs.index)
        self._continuous = names.is_continuous(self._values)
        self._levels = names.levels(pd.Series("", runs.index) if self._continuous else self._values)
        count = len(self._levels.cat.categories)
        if names.is_numeric(self._values):
            self._markers = [{"color": to_hex(colour)} for colour in _ramp(np.linspace(0, 1, count))]
        else:
            looks = islice(zip(cycle(COLOURS), cycle(SYMBOLS)), count)
            self._markers = [{"color": colour, "symbol": symbol} for colour, symbol in looks]

    def groups(self, among: pd.Index) -> Iterator[tuple[str, dict[str, Any], pd.Index]]:
        """Yield the name and the marker of each trace, with the index of those runs that it holds."""
        if self._continuous:
            yield "", {"color": self._values.loc[among].to_numpy(), "coloraxis": "coloraxis"}, among
            return
        for level, marker in zip(self._levels.cat.categories, self._markers, strict=True):
            yield safe(level), marker, among[self._levels.loc[among] == level]

    def rgb(self) -> np.ndarray:
        """Return each run's red, green and blue, from 0 to 255."""
        if self._continuous:
            low, high = self._values.min(), self._values.max()
            colours = _ramp((self._values.to_numpy(float) - low) / (high - low))
        else:
            colours = to_rgba_array([marker["color"] for marker in self._markers])[self._levels.cat.codes]
        return (255 * colours[:, :3]).round()

    def layout(self) -> dict[str, Any]:
        """Return the legend, or the colour bar with the legend out of its way."""
        legend = {"itemsizing": "constant", "tracegroupgap": 0}
        if not self._continuous:
            return {"legend": legend | {"title": self._title, "y": 0.5, "yanchor": "middle"}}
        scale = [to_hex(colour) for colour in _ramp(np.linspace(0, 1, 9))]
        ends = {"cmin": self._values.min(), "cmax": self._values.max()}
        bar = {"title": self._title, "thickness": 12, "len": 0.85, "y": 0.58}
        return {"legend": legend | {"y": 0}, "coloraxis": {"colorscale": scale, "colorbar": bar} | ends}
