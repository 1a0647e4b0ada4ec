"""More points than a browser can draw quickly, as one picture that lies under a chart's axes."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.image import imsave
from matplotlib.path import Path

_SIDE = 640  # pixels: twice a panel's, for dense screens
_RADIUS = 4


@dataclass(frozen=True)
class Span:
    """An axis's range, in Plotly's terms: as logarithms if the axis is logarithmic."""

    low: float
    high: float
    log: bool

    @classmethod
    def around(cls, values: pd.Series, *, log: bool) -> Self:
        """Return a range that holds the values with some room."""
        low, high = np.log10([values.min(), values.max()]) if log else (values.min(), values.max())
        room = 0.04 * (high - low) or 0.05 * abs(high) or 1
        return cls(float(low - room), float(high + room), log)

    def share(self, values: Sequence[float] | pd.Series) -> np.ndarray:
        """Return how far along the axis each value lies, from 0 to 1."""
        array = np.asarray(values, float)
        return ((np.log10(array) if self.log else array) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Crowd:
    """The points of one panel, with its axes. Earlier points are drawn over later ones."""

    x: pd.Series
    y: pd.Series
    across: Span
    up: Span

    def picture(self, colours: np.ndarray) -> dict[str, Any]:
        """Return a layout image with a dot for each point, given each one's red, green and blue."""
        known = np.flatnonzero(self.x.notna() & self.y.notna())
        column = (self.across.share(self.x)[known] * _SIDE).astype(int)
        row = ((1 - self.up.share(self.y)[known]) * _SIDE).astype(int)
        owner = np.full(_SIDE * _SIDE, len(colours))
        for down, right in np.ndindex(2 * _RADIUS + 1, 2 * _RADIUS + 1):
            if np.hypot(down - _RADIUS, right - _RADIUS) < _RADIUS + 0.3:
                np.minimum.at(owner, (row + down - _RADIUS) * _SIDE + column + right - _RADIUS, known)
        palette = np.zeros((len(colours) + 1, 4), np.uint8)
        palette[:-1, :3], palette[:-1, 3] = colours, 220
        png = io.BytesIO()
        imsave(
            png,
            palette.view(np.uint32)[owner].view(np.uint8).reshape(_SIDE, _SIDE, 4),
            format="png",
            pil_kwargs={"compress_level": 1},
        )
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
        return self.x.index[
            Path(outline).contains_points(np.c_[self.across.share(self.x), self.up.share(self.y)])
        ]
