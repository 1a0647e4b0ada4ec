"""One bound for every rate and mean. docs/explanations/claims.md has the method and its sources.

Each independent unit, a row or a group, gives two numbers 0 <= a <= b <= 1, and the rate is E a / E b.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundlab.bounds.holdout import holdout_bound

Floats = NDArray[np.float64]

_LOG_TOLERANCE = math.log(1e-8)  # of the tail, as a share of it. Both of its errors are on the safe side.
_MARGIN = 1e-9  # relative; far above the rounding of the sums, and the error of the root
_SMALL = 0.25  # below this, a factor's logarithm is summed as a series
_CELLS_AT_ONCE = 2**20


def rate_bound(a: ArrayLike, b: ArrayLike | None, delta: float, times: ArrayLike = 1) -> float:
    """Return an upper bound on E a / E b that holds with probability 1 - delta. `b=None` means ones.

    With independent standard exponentials E, it is the 1 - delta quantile of
    (E_0 + sum E_i a_i) / (E_0 + sum E_i b_i). On zeros and ones that is Clopper and Pearson's bound.
    `times` says how many units have each pair of values.

    >>> round(rate_bound([0.0, 0.1, 0.25, 0.0, 0.5] * 20, None, 0.035), 3)
    0.217
    """
    from scipy.special import ndtri, ndtri_exp

    a, b, counts = _tallied(a, b, delta, times)
    if is_binary(a, b) or (a == b).all():
        return 1.0 if (a == b).all() else holdout_bound(int(counts @ a), int(counts.sum()), delta)
    from scipy.optimize import brentq

    def excess(level: float) -> float:  # as a normal quantile, which is nearly straight
        return float(ndtri_exp(min(_log_tail(a, b, counts, level), -1e-12)) - ndtri(delta * (1 - _MARGIN)))

    # At `middle` the weighted sum has mean 0. It is log-concave, so its tail is at least 1 / e there.
    weight = 1 + float(counts @ b)
    middle = (1 + float(counts @ a)) / weight
    low = middle if delta < 0.3 else 0.0
    spread = math.sqrt((1 - middle) ** 2 + counts @ np.square(a - middle * b))
    step = (1 + abs(ndtri(delta))) * spread / weight
    high = min(middle + step, (1 + middle) / 2)
    while high < 1 - _MARGIN and excess(high) > 0:
        step *= 2
        low, high = high, min(high + step, (7 + high) / 8)
    if high >= 1 - _MARGIN:
        return 1.0
    return min(1.0, brentq(excess, low, high, xtol=1e-300, rtol=_MARGIN / 10) * (1 + _MARGIN))


def rate_is_at_most(
    a: ArrayLike, b: ArrayLike | None, level: float, delta: float, times: ArrayLike = 1
) -> bool:
    """Say whether `rate_bound` is at most `level`, which is quicker than finding it.

    `times` need not be whole here, so that it can forecast that for more units like these.
    """
    from scipy.special import betaincc

    a, b, counts = _tallied(a, b, delta, times)
    if not 0 < level < 1 or (a == b).all():
        return level >= 1
    if is_binary(a, b):
        tail = betaincc(counts @ a + 1, counts @ (1 - a), level / (1 + _MARGIN / 10))
        return bool(tail <= delta)
    return _log_tail(a, b, counts, level) <= math.log(delta * (1 - _MARGIN))


def is_binary(a: Floats, b: Floats) -> bool:
    """Say whether the units are plain counts, whose bound is Clopper and Pearson's."""
    return bool((((a == 0) | (a == 1)) & ((b == 0) | (b == 1))).all())


def complement(bound: float) -> float:
    """Turn an upper bound on a rate into a lower one on the opposite rate, rounding down."""
    return max(0.0, math.nextafter(1 - bound, 0))


def least_rows(level: float, delta: float) -> int:
    """Count the rows that it takes to show a rate of mistakes of at most `level`, if none is wrong."""
    return math.ceil(math.log(delta) / math.log1p(-level))


def _tallied(
    a: ArrayLike, b: ArrayLike | None, delta: float, times: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Return the kinds of units that have any weight, and how many there are of each."""
    tops = np.asarray(a, np.float64)
    bottoms = np.ones_like(tops) if b is None else np.asarray(b, np.float64)
    if tops.ndim != 1 or tops.shape != bottoms.shape:
        raise ValueError(f"a and b must be lists of one length, not of shapes {tops.shape}, {bottoms.shape}")
    if not ((tops >= 0) & (tops <= bottoms) & (bottoms <= 1)).all():
        raise ValueError("each unit must have 0 <= a <= b <= 1, and no NaN")
    if not 0 < delta < 1:
        raise ValueError(f"delta must be between 0 and 1, not {delta}")
    counts = np.asarray(times, np.float64)
    if counts.shape not in ((), tops.shape) or not (counts > 0).all():
        raise ValueError("times must be one positive number, or one for each unit")
    tops, bottoms = tops[kept := bottoms > 0], bottoms[kept]
    if counts.ndim:
        return tops, bottoms, counts[kept]
    if (bottoms == 1).all():  # far quicker to sort than pairs
        tops, repeats = np.unique(tops, return_counts=True)
        return tops, bottoms[: len(tops)], counts * repeats
    pairs, repeats = np.unique(tops + 1j * bottoms, return_counts=True)
    return pairs.real, pairs.imag, counts * repeats


def _log_tail(a: Floats, b: Floats, counts: Floats, level: float) -> float:
    """Bound ln P(S > 0) from above, for S = E_0 (1 - level) + sum E_i (a_i - level b_i).

    That chance is the integral of E exp(t S) / (2 pi i t) up any vertical line before the first pole. Equal
    steps only add to it, by the tail's copies at multiples of 2 pi / step. The part cut off is added too.
    """
    from scipy.optimize import brentq
    from scipy.special import expit

    u = (a - level * b) / (1 - level)  # E_0's is then 1, the largest, so the first pole is at t = 1
    if u.min() >= 0:
        return 0.0

    def cumulant(t: float) -> float:
        return -math.log1p(-t) - float(counts @ np.log1p(-t * u))

    def slope(odds: float) -> float:
        return math.asinh(math.exp(odds) + weighted @ np.reciprocal(1 / expit(odds) - u) - 1)

    weighted, widest = counts * u, math.log(counts.sum() + 3)
    saddle = float(expit(brentq(slope, -widest, widest, xtol=1e-5)))
    # Up the line, the integrand is its value at the saddle over the product of the factors 1 - i y v.
    v, repeats = np.append([1 / (1 - saddle), -1 / saddle], u / (1 - saddle * u)), np.append([1, 1], counts)
    height, width = cumulant(saddle) - math.log(saddle), (repeats @ np.square(v)) ** -0.5
    negligible = min(0, height + math.log(width / 2.5)) + _LOG_TOLERANCE
    aside = min(6 * width, (1 - saddle) / 2)
    step = 2 * math.pi / max(-negligible / saddle, (cumulant(saddle + aside) - negligible) / aside)
    count = math.ceil(7 * width / step)
    while (rest := _cut_off(v, repeats, count * step)) > width * math.exp(_LOG_TOLERANCE):
        if count > _CELLS_AT_ONCE / 64 and rest < width * 1e-4:  # slow to fade, and of no consequence
            break
        count *= 2
    y = step * np.arange(1, count + 1)
    values = np.exp(-_log_factors(v, repeats, y)).real
    return height + math.log((step * (0.5 + values.sum()) + rest) / math.pi)


def _cut_off(v: Floats, counts: Floats, reach: float) -> float:
    """Bound the integral past `reach`. The logarithm of the integrand's size is concave in that of y."""
    squares = np.square(reach * v)
    size, power = math.exp(-counts @ np.log1p(squares) / 2), counts @ (squares / (1 + squares))
    return size * reach / (power - 1) if power > 1 else math.inf


def _log_factors(v: Floats, counts: Floats, y: Floats) -> NDArray[Any]:
    """Return the sum over v of ln(1 - i y v), for each y. Those rise."""
    scaled, total = v * y[-1], np.zeros(len(y), complex)
    is_small = (np.abs(scaled) < _SMALL) & (len(v) * len(y) > 10_000)
    if (small := scaled[is_small]).any():
        power, sums = counts[is_small], [0.0]
        for order in range(1, 2 + int(math.log(1e-15 / counts.sum(), np.abs(small).max()))):
            power *= small
            sums.append(-power.sum() / order)
        total += np.polynomial.polynomial.polyval(1j * y / y[-1], sums)
    large, counts = v[~is_small], counts[~is_small]
    for start in range(0, len(large), size := max(1, _CELLS_AT_ONCE // len(y))):
        x = np.outer(y, large[start : start + size])
        total += (np.log1p(x * x) / 2 - 1j * np.arctan(x)) @ counts[start : start + size]
    return total
