"""The sign of time: rows that follow a date, or drift along the file. Any other order is shuffled away."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.guard.values import Codes, codes_of, is_ordered, points, some_columns

LEAST_ROWS = 40  # in fewer, no order can be told from chance
_PAIRS, _FAR = 5000, 8
_ONE_INPUT, _ALL_INPUTS, _OUTCOME = 0.5, 0.15, 0.3  # how alike neighbouring rows must be
_TIME_NAME = re.compile(r"(.*[\W_])?(date|datetime|timestamp|year)|time|ts|month|week|day", re.IGNORECASE)


@dataclass(frozen=True)
class Order:
    """`column` holds the times, unless only the order of the file shows them."""

    why: str
    column: str | None = None


def order_in_time(table: pd.DataFrame, outcomes: pd.DataFrame, identifiers: list[str]) -> Order | None:
    """Look for an order in time. The first of the `outcomes`, if there are any, is the target."""
    if len(table) < LEAST_ROWS:
        return None
    blocks, by_outcome = np.zeros(len(table), np.int64), False
    for _, outcome in outcomes.items():
        changes = np.flatnonzero(np.diff(codes := codes_of(outcome)))
        if not is_ordered(outcome) and 0 < len(changes) <= 2 * (codes.max() + 1) <= len(codes) / 2:
            blocks, by_outcome = changes.searchsorted(np.arange(len(codes))), True
        by_outcome |= is_ordered(outcome) and len(changes) > 0 and _is_monotone(np.diff(codes))
    for name, column in table.items():
        is_time = column.dtype.kind == "M" or (is_ordered(column) and _TIME_NAME.fullmatch(name))
        if is_time and _follows(column, blocks):
            return Order(f"they follow the times in {name!r}", name)
    if by_outcome:  # its last rows would all be of one kind
        return None
    why = _drift(some_columns(table.drop(columns=identifiers), 200), outcomes)
    return Order(why) if why else None


def _follows(column: pd.Series, blocks: Codes) -> bool:
    known = column.notna().to_numpy()
    codes, within = codes_of(column[known]), np.diff(blocks[known]) == 0
    if known.mean() < 0.8 or codes.max() < 2:
        return False
    if np.count_nonzero(np.diff(codes)) == codes.max() < len(codes) / 10:  # each period stands together
        return True
    trend = pd.Series(codes).groupby(blocks[known]).transform(_trend).abs().mean()
    return bool(trend > 0.9 and _is_monotone(np.diff(codes)[within], 0.25))


def _trend(codes: pd.Series) -> float:
    return np.corrcoef(codes.rank(), np.arange(len(codes)))[0, 1] if codes.nunique() > 1 else 0.0


def _is_monotone(steps: Codes, glitches: float = 0.0) -> bool:
    return bool(min((steps > 0).sum(), (steps < 0).sum()) <= glitches * np.count_nonzero(steps))


def _drift(table: pd.DataFrame, outcomes: pd.DataFrame) -> str | None:
    """Say how neighbouring rows are more alike than a sort of the file explains."""
    if len(table) < LEAST_ROWS:
        return None
    starts = np.unique(np.linspace(0, len(table) - _FAR - 1, _PAIRS).astype(int))
    rows = np.concatenate([starts, starts + 1, starts + _FAR])
    sample, pairs = table.iloc[rows], np.ones(len(starts), bool)
    if sorted_in_parts := _is_sorted_in_parts(outcomes):
        pairs = np.equal(*np.split(codes_of(outcomes.iloc[rows, 0]), 3)[::2])
    if keys := _sort_keys(sample, len(table)):
        codes = codes_of(table[keys[0]])
        firsts = np.flatnonzero(np.diff(codes, prepend=-1))
        if LEAST_ROWS <= len(firsts) <= 0.9 * len(table):  # Rows that share a key are alike anyway.
            return _drift(table.iloc[firsts], outcomes.iloc[firsts])
        if len(firsts) < LEAST_ROWS:
            pairs &= codes[starts] == codes[starts + _FAR]
    if pairs.sum() < LEAST_ROWS / 2:
        return None

    def likeness(frame: pd.DataFrame) -> NDArray[np.float64]:
        found = []
        for _, column in frame.items():
            here, near, far = (part[pairs] for part in np.split(points(column), 3))
            steps, usual = np.square(here - near).sum(1), 2 * here.var(0).sum()
            if usual < 0.02:  # in a nearly constant column, chance can look like order
                continue
            if keys or sorted_in_parts:  # A sort explains a slow trend, so compare with a row not far off.
                usual = np.square(here - far).sum(1).mean() if (steps > 0).mean() > 0.05 else steps.mean()
            found.append(1 - steps.mean() / usual if usual else 0.0)
        return np.array(found or [0.0])

    # Categories that come in runs are a file's sections, and no drift.
    measured = [name for name, column in sample.items() if is_ordered(column) and name not in keys]
    chance, inputs = 5 / math.sqrt(pairs.sum()), likeness(sample[measured])
    if inputs.max() > max(_ONE_INPUT, chance) or inputs.mean() > max(_ALL_INPUTS, chance):
        return "their inputs drift along the file"
    if not sorted_in_parts and likeness(outcomes.iloc[rows]).max() > max(_OUTCOME, chance):
        return "their outcomes come in runs"
    return None


def _is_sorted_in_parts(outcomes: pd.DataFrame) -> bool:
    """Say whether the labels come in a few long runs, as in files that were sorted and then joined."""
    if outcomes.empty or is_ordered(outcomes.iloc[:, 0]):
        return False
    codes = codes_of(outcomes.iloc[:, 0])
    return bool(0 < np.count_nonzero(np.diff(codes)) <= min(12 * (codes.max() + 1), len(codes) / 40))


def _sort_keys(sample: pd.DataFrame, rows: int) -> list[str]:
    """Name the columns by which the file is sorted. `sample` has some rows, and then the next of each."""
    columns = {name: np.split(codes_of(column), 3)[:2] for name, column in sample.items()}
    keys, tied = list[str](), np.ones(len(sample) // 3, bool)

    def is_key(name: str) -> bool:
        here, steps = columns[name][0], (columns[name][1] - columns[name][0])[tied]
        changes, counts = np.count_nonzero(steps), np.bincount(here)
        in_blocks = len(counts) <= len(here) / 4 and changes * rows / len(here) <= 2 * len(counts)
        if not keys and in_blocks and counts.max() < 0.95 * len(here):
            return True
        return bool(changes >= 10) and _is_monotone(steps, 0.01)

    while found := [name for name in columns if name not in keys and is_key(name)]:
        keys.append(min(found, key=lambda name: np.count_nonzero(np.subtract(*columns[name]))))
        tied &= np.equal(*columns[keys[-1]])
    return keys
