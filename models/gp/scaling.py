"""Standardising columns of any magnitude."""

import numpy as np

# A new row this many standard deviations out is as good as infinitely far, and its square is still finite.
_FARTHEST = 1e100


class Scaling:
    """Gives each column mean 0 and variance 1. A constant column becomes 0, and keeps its own unit.

    scikit-learn's scaler squares the raw values, which overflows beyond 1e154 and underflows below 1e-154.
    """

    def __init__(self, values: np.ndarray) -> None:
        # Dividing by a power of two loses no digits.
        self._unit = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - 1)
        values = values / self._unit
        constant = np.ptp(values, axis=0) == 0
        self._centre = np.where(constant, values[0], values.mean(axis=0))
        self._spread = np.where(constant, 1.0, values.std(axis=0))

    @property
    def scale(self) -> np.ndarray:
        return self._spread * self._unit

    def standardise(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip((values / self._unit - self._centre) / self._spread, -_FARTHEST, _FARTHEST)

    def restore(self, values: np.ndarray) -> np.ndarray:
        return (values * self._spread + self._centre) * self._unit
