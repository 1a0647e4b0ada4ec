"""Kernels worth trying on a table, each with a start that suits its standardised columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lombscargle

Spec = dict[str, Any]
"""A kernel, as `kernels.from_json` takes it."""
Floats = NDArray[np.float64]

_FEW_COLUMNS = 6  # up to which rows lie close enough together to show a short scale
_RBF = {"type": "RBF"}
_CYCLE_COLUMNS = 12
_MOST_FREQUENCIES = 4000


@dataclass(frozen=True)
class Candidate:
    """`name` says what it stands for, and `cycle` is the column along which it repeats."""

    name: str
    kernel: Spec
    noise: float = 0.1
    cycle: int | None = None


def usual_scales(x: Floats) -> Floats:
    """Return length-scales at which typical rows are neither all near nor all far apart.

    A column of two values counts from one to the other, and one with wild values by its spread without them.
    """
    low, high = np.quantile(x, [0.02, 0.98], axis=0)
    wild = (high > low) & (np.clip(x, 4 * low - 3 * high, 4 * high - 3 * low).std(0) < x.std(0) / 2)
    binary = ((x == x.min(0)) | (x == x.max(0))).all(0)
    spread = np.where(binary, np.ptp(x, axis=0), np.where(wild, np.clip(x, low, high).std(0), 1.0))
    return math.sqrt(x.shape[1]) * math.e * np.where(spread > 0, spread, 1.0)


def candidates(name: str, x: Floats, y: Floats) -> list[Candidate]:
    """Return starts for a named kernel or, for "auto", for sums of kernels too. The safest comes first."""
    scales, few = usual_scales(x), x.shape[1] <= _FEW_COLUMNS
    base = (
        {"type": "RBF"}
        if name == "rbf"
        else {"type": "Matern", "nu": 1.5 if name == "auto" else int(name[-2]) / 2}
    )

    def smooth(stretch: float, kind: Spec = base) -> Spec:
        return kind | {"ard_num_dims": len(scales), "lengthscale": [(stretch * scales).tolist()]}

    found = [Candidate("smooth changes", _term(1, smooth(1)))]
    if few:
        found.append(Candidate("quick changes", _term(0.3, smooth(0.02)), 0.003))
    if name != "auto":
        return found
    line = {"type": "Linear", "ard_num_dims": len(scales), "variance": [(scales**-2).tolist()]}
    found.append(
        Candidate("a linear trend and smooth changes", _sum(_term(3, line), _term(0.5, smooth(0.5, _RBF))))
    )
    short = 0.02 if few else 0.15
    found.append(
        Candidate(
            "changes on a long and a short scale",
            _sum(_term(1, smooth(0.5, _RBF)), _term(0.05, smooth(short))),
            0.02,
        )
    )
    if cycle := x.shape[1] <= _CYCLE_COLUMNS and _strongest_cycle(x, y):
        column, period, variance = cycle
        along = {"active_dims": [column]}
        repeat = {"type": "Periodic", "period_length": [[period]], "lengthscale": [[2.0]], **along}
        slow = {"type": "Matern", "nu": 1.5, "lengthscale": [[30.0]], **along}
        straight = {"type": "Linear", "variance": [[1.0]], **along}
        terms = (
            _term(1, straight),
            _term(0.1, straight, straight),
            _term(3 * variance, repeat, slow),
            _term(variance, smooth(0.3)),
        )
        found.insert(1, Candidate("a trend and a cycle", _sum(*terms), max(1e-5, variance / 10), column))
    return found


def _term(scale: float, *factors: Spec) -> Spec:
    inner = factors[0] if len(factors) == 1 else {"type": "Product", "parts": list(factors)}
    return {"type": "Scale", "outputscale": scale, "parts": [inner]}


def _sum(*terms: Spec) -> Spec:
    return {"type": "Additive", "parts": list(terms)}


def _strongest_cycle(x: Floats, y: Floats) -> tuple[int, float, float] | None:
    """Return the column, period and variance of the clearest sine wave beside a column's trend."""
    best, found = 3 * math.log(len(y)) / len(y) * 2, None  # the share of variance that noise alone may show
    for column, values in enumerate(x.T):
        if len(distinct := np.unique(values)) < 24:
            continue
        rest, span = y - np.polynomial.Polynomial.fit(values, y, 3)(values), np.ptp(values)
        most = min(0.49 * span / np.median(np.diff(distinct)), _MOST_FREQUENCIES / 8)
        if most <= 3 or not rest.any():
            continue
        frequencies = 2 * math.pi * np.arange(2.5, most, 1 / 8) / span
        shares = lombscargle(values, rest, frequencies, normalize=True)
        if shares.max() > best:
            best, found = (
                shares.max(),
                (column, 2 * math.pi / frequencies[shares.argmax()], shares.max() * rest.var()),
            )
    return found
