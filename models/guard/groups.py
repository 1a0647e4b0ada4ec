"""The sign of groups: a column with many values that each repeat, whose rows are alike in what is scored.

A table of 100 patients is also a fair sample of a category with 100 values. So ask whether it matters:
whether a row's target is told better by the other rows of its value than by a quick model without them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundlab.models.guard.values import Codes, Floats, codes_of, is_ordered, points, some_columns
from boundlab.models.tabular.columns import names_an_identifier

LEAST_GROUPS = 10
_FEW_VALUES = 56  # as many as a country has regions. So few are a category, unless more speaks for groups.
_FEWEST_VALUES = 20  # of a column that is not named as an identifier
_LARGEST_SHARE = 0.25  # a value that holds more of the table is part of the distribution
_ROWS, _ROWS_OF_A_VALUE = 20_000, 40
_CLEAR, _DEVIATIONS = 0.05, 5  # a share of the variance, and how far from chance it must be
_CLEAR_FOR_MEASUREMENTS = 0.15
_SHUFFLES = 200


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column whose groups matter. It `names_things` if its values are evidently more than measurements."""

    column: str
    codes: Codes
    is_named: bool
    names_things: bool

    @property
    def count(self) -> int:
        """The number of groups."""
        return int(self.codes.max()) + 1


def groupings(table: pd.DataFrame, outcomes: pd.DataFrame, skipped: Collection[str] = ()) -> list[Grouping]:
    """Return the columns by which one of the `outcomes` clusters, the likeliest first."""
    candidates = _candidates(table.drop(columns=list(skipped), errors="ignore"))
    found = [each for name, codes in candidates if (each := _tested(table, name, codes, outcomes))]

    def likelihood(each: Grouping) -> tuple[bool, ...]:
        column = table[each.column]
        whole = _is_whole(column)
        numbered = whole and column.max() - column.min() < 1.5 * each.count
        return each.is_named, not is_ordered(column), numbered, whole, each.names_things

    return sorted(found, key=lambda each: (likelihood(each), each.count), reverse=True)


def coarsest(found: list[Grouping], table: pd.DataFrame, outcomes: pd.DataFrame) -> Grouping:
    """Return the first grouping, or one whose groups hold its groups whole, as clinics do patients."""
    first, *others = found
    one_each = np.unique(first.codes, return_index=True)[1]
    for other in others:
        holds = 2 * other.count <= first.count and (other.codes == other.codes[one_each][first.codes]).all()
        if holds and other.names_things:
            rest = table.iloc[one_each].drop(columns=first.column)
            if _tested(rest, other.column, other.codes[one_each], outcomes.iloc[one_each]):
                return other
    return first


def _candidates(table: pd.DataFrame) -> Iterator[tuple[str, Codes]]:
    for name, column in table.items():
        counts = np.bincount(codes := pd.factorize(column, use_na_sentinel=False)[0])
        repeated = counts[counts > 1]
        if (
            len(repeated) >= LEAST_GROUPS
            and repeated.sum() >= len(column) / 10
            and counts.max() <= _LARGEST_SHARE * len(column)
        ):
            yield name, codes_of(column) if is_ordered(column) else codes


def _tested(table: pd.DataFrame, name: str, codes: Codes, outcomes: pd.DataFrame) -> Grouping | None:
    sizes, rows, column = np.bincount(codes), _sample(codes), table[name]
    groups, named, measured = codes[rows], names_an_identifier(name), is_ordered(column)
    fractional = column.dtype.kind == "f" and not _is_whole(column)
    least, deviations = (0.0, 3) if named else (_CLEAR, _DEVIATIONS)
    signals = [points(outcome.iloc[rows]) for _, outcome in outcomes.items()]
    if not (signals := [signal for signal in signals if _likeness(groups, signal, fractional) > least]):
        return None
    others = [points(other) for _, other in some_columns(table.drop(columns=name), 40).iloc[rows].items()]
    shared = sum(_likeness(groups, other, beyond_neighbours=measured) > 0.5 for other in others)
    describes = shared >= max(2, len(others) / 2)  # most inputs hardly vary within a group
    planned = sizes.var() < sizes.mean() / 4  # more equal than chance leaves a category's counts
    if not (named or len(sizes) > _FEW_VALUES or (len(sizes) >= _FEWEST_VALUES and (describes or planned))):
        return None
    if smooth := measured and not (named or describes):  # a measurement's effect is like its next value's
        if fractional:
            return None
        least = _CLEAR if planned else _CLEAR_FOR_MEASUREMENTS
    for signal in signals:
        residuals = _residuals(signal, others, min(30, (groups[-1] + 1) // 5))
        matters = min(_likeness(groups, each, smooth) for each in (signal, residuals)) > least
        if matters and _beyond_chance(groups, signal, smooth, deviations):
            return Grouping(name, codes, named, not smooth)
    return None


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" or (column.dtype.kind == "f" and not (column % 1).any())


def _sample(codes: Codes) -> Codes:
    """Take a few rows of each of the first values, in the order of the values."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(codes < _ROWS))
    rows = shuffled[np.argsort(codes[shuffled].astype(np.min_scalar_type(_ROWS)), kind="stable")]
    sizes = np.bincount(codes)[:_ROWS]
    return rows[np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes) < _ROWS_OF_A_VALUE][:_ROWS]


def _likeness(groups: Codes, signal: Floats, beyond_neighbours: bool = False) -> float:
    """Return the share of a centred signal's variance that rows have in common with others of their group."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    sizes, sums = np.diff(starts, append=len(groups)), np.add.reduceat(signal, starts)
    squares = np.add.reduceat(np.square(signal).sum(1), starts)
    common = (np.square(sums).sum(1) - squares) / np.maximum(1, sizes - 1)
    if beyond_neighbours and len(sizes) > 1:
        means = np.pad(sums / sizes[:, None], ((1, 1), (0, 0)), "reflect")
        common -= (sums * (means[2:] + means[:-2]) / 2).sum(1)
    return float(common[sizes > 1].sum() / (squares.sum() + 1e-12))


def _residuals(signal: Floats, others: list[Floats], most: int) -> Floats:
    """Return what a linear model of the few most telling inputs leaves."""
    if not others:
        return signal
    x = np.hstack(others)
    telling = np.square(x.T @ signal).sum(1) / (np.square(x).sum(0) + 1e-12)
    x = x[:, np.argsort(-telling, kind="stable")[: max(1, most)]]
    return signal - x @ np.linalg.lstsq(x, signal)[0]


def _beyond_chance(groups: Codes, signal: Floats, smooth: bool, deviations: float) -> bool:
    source = np.random.default_rng(0)
    chance = np.array([_likeness(groups, source.permutation(signal), smooth) for _ in range(_SHUFFLES)])
    return _likeness(groups, signal, smooth) > max(chance.max(), chance.mean() + deviations * chance.std())
