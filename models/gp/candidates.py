"""Kernels worth trying on a table, each with a start that suits its standardised columns."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lombscargle
from scipy.spatial import KDTree

from boundlab.models.gp.methods import KERNELS

Spec = dict[str, Any]
"""A kernel, as `kernels.from_json` takes it."""
Floats = NDArray[np.float64]

_FEW_COLUMNS = 6  # up to which rows lie close enough together to show a short scale
_RBF = {"type": "RBF"}
_CYCLE_COLUMNS = 12
_MOST_FREQUENCIES = 4000
_LOCAL_COLUMNS, _LOCAL_OFFERED = 4, 8  # at most, and those that they are chosen from
_LOCAL_ROWS, _LOCAL_TRIED, _LOCAL_NEAREST = 100_000, 10_000, 12
_LONG = 5  # times the usual scale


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


def large_candidates(name: str, x: Floats, y: Floats) -> list[Candidate]:
    """Return starts for many rows: the named kernel and, for "auto", that plus a term in a few columns.

    Such a term is short in its columns and long in the rest, which a search from equal scales seldom finds.
    """
    smooth, *others = candidates(KERNELS[0] if name == "auto" else name, x, y)
    if name != "auto" or x.shape[1] == 1:
        return [smooth, *others]
    points = x[:_LOCAL_ROWS] + np.random.default_rng(0).normal(0, 1e-9, x[:_LOCAL_ROWS].shape)  # against ties
    columns, lengths = _telling_columns(points, y), _LONG * usual_scales(x)
    share, reach = _told(points[:, columns], y)
    lengths[columns] = [max(reach, np.diff(np.unique(x[:, c])).min(initial=1)) for c in columns]
    matern = {"type": "Matern", "nu": 1.5, "ard_num_dims": len(lengths), "lengthscale": [lengths.tolist()]}
    local = _sum(smooth.kernel, _term(max(share, 1e-3), matern))
    return [smooth, *others, Candidate("smooth changes, and quick ones along a few columns", local, 0.3)]


def _telling_columns(x: Floats, y: Floats) -> list[int]:
    """Return the pair of columns in which a row's nearest rows tell most of it, and any more that help."""

    def told(columns: list[int]) -> float:
        return _told(x[:, columns], y)[0]

    offered = sorted(range(x.shape[1]), key=lambda column: -told([column]))[:_LOCAL_OFFERED]
    best = max(map(list, combinations(offered, 2)), key=told)
    while len(best) < min(_LOCAL_COLUMNS, len(offered)):
        wider = max(([*best, column] for column in offered if column not in best), key=told)
        if told(wider) < 1.05 * told(best):
            break
        best = wider
    return best


def _told(x: Floats, y: Floats) -> tuple[float, float]:
    """Return the variance that the mean of a row's nearest others explains, and how far those reach."""
    distances, nearest = KDTree(x, balanced_tree=False).query(x[:_LOCAL_TRIED], 1 + _LOCAL_NEAREST)
    means = y[nearest[:, 1:]].mean(1)
    explained = max(0, np.mean(means * y[: len(means)])) ** 2 / (np.mean(means**2) + 1e-300)
    return float(explained), float(np.median(distances[:, -1]))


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
