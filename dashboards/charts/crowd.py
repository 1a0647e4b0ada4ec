"""More points than a browser can draw quickly, as one picture that lies under a chart's axes."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.path import Path
from PIL import Image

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
        # A ramp has under 256 colours, and a byte for a pixel is quicker to pack than four.
        _, first, shade = np.unique(colours @ [65536, 256, 1], return_index=True, return_inverse=True)
        image = Image.fromarray(np.append(shade + 1, 0).astype(np.uint8)[owner].reshape(_SIDE, _SIDE))
        image.putpalette(bytes(3) + colours[first].astype(np.uint8).tobytes())
        png = io.BytesIO()
        image.save(png, "png", compress_level=1, transparency=bytes([0, *[220] * len(first)]))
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
