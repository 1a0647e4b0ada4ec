"""A Cholesky factor that is built a band of rows at a time, and so keeps only its lower triangle."""

import torch
from torch import Tensor

from boundlab.models.gp.fused import Panels
from boundlab.models.gp.prior import Prior

_BAND = 192


class Factor:
    """L with LL' = K. Each band is what the bands above make of its rows of K, as for any new row."""

    @torch.no_grad()
    def __init__(self, prior: Prior, x: Tensor) -> None:
        self._bands: list[tuple[Panels, Tensor]] = []
        room = x.new_empty(_BAND, len(x))  # fresh memory for each band would cost more than its entries
        for start in range(0, len(x), _BAND):
            rows = x[start : start + _BAND]
            left = room[: len(rows), :start]
            for first in range(0, start, _BAND):
                left[:, first : first + _BAND] = prior.covariance(rows, x[first : first + _BAND])
            panels, corner = Panels(self.halves(left).T, len(x)), prior.noisy_covariance(rows)
            self._bands.append((panels, torch.linalg.cholesky(corner - panels.times(left))))

    def halves(self, rows: Tensor) -> Tensor:
        """Turn each row k' into k'L'^-1, in place."""
        for place, (panels, corner) in enumerate(self._bands):
            band = rows[:, place * _BAND :][:, :_BAND]
            rest = band - panels.times(rows[:, : place * _BAND])
            band.copy_(torch.linalg.solve_triangular(corner.T, rest, upper=True, left=False))
        return rows
