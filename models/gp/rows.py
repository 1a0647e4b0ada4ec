"""Which of a table's rows train a GP, calibrate its intervals and test it, and those rows as numbers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.errors import InputError
from boundlab.models.guard import Design
from boundlab.models.guard.copies import is_rare
from boundlab.models.guard.values import identifiers
from boundlab.models.streams import stream_seed
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Cut, Positions, Split

Floats = NDArray[np.float64]
Rows = tuple[Floats, Floats]
"""Inputs and targets."""

LEAST_TRAINING_ROWS = 10
_USEFUL_UNITS = {False: 2000, True: 10_000}  # for a coverage alone, and for claims
_UNITS = {"independent": "rows", "distinct": "distinct rows", "groups": "groups", "back-test": "rows"}


@dataclass(frozen=True)
class RandomCut:
    """A study's rows, taken as independent. It depends on these numbers alone, so every method sees the same.

    `standard_test` is the number of rows at the table's end that are its own test set.
    """

    rows: int
    seed: int
    n_train: int
    n_test: int
    standard_test: int = 0
    n_calibration: int = 0

    def split(self) -> Split:
        """Return the training rows as the prior's, and the calibration rows as the certification's."""
        order, own = _shuffled(self.rows, self.seed), self.rows - self.standard_test
        rest, test = order[order < own], order[order >= own] if self.standard_test else order
        train, calibration, _ = np.split(rest, [self.n_train, self.n_train + self.n_calibration])
        return Split(train, order[:0], calibration, test[::-1][: self.n_test])


@dataclass(frozen=True)
class Parts:
    """A table's rows, cut as its design allows. The prior's rows train, and the certification's calibrate.

    Attributes:
        copies, unused: The training rows that are left out as copies, and for lack of time.
    """

    design: Design
    split: Split
    copies: int
    unused: int = 0

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        target: pd.Series,
        design: Design,
        cut: Cut,
        least: int,
        claims: bool = False,
    ) -> Self:
        """Set aside the cut's test rows, and calibration rows if a promise needs `least` units."""
        split = _held_out(design, cut, len(table), least, _USEFUL_UNITS[claims])
        train, copies = _training_rows(table, target.astype("float64").to_numpy(), design, split)
        return cls(design, replace(split, prior=train), copies)

    def at_most(self, count: int, seed: int) -> Self:
        """Take so many of the training rows at random, and then no more test rows than that."""
        if (unused := len(self.split.prior) - count) <= 0:
            return self
        train, test = (
            np.sort(p[_shuffled(len(p), seed)[:count]]) for p in (self.split.prior, self.split.test)
        )
        return replace(self, split=replace(self.split, prior=train, test=test), unused=unused)

    @property
    def groups(self) -> Positions | None:
        """The group of each calibration row."""
        return None if self.design.groups is None else self.design.groups[self.split.certification]

    @property
    def scored(self) -> Positions:
        """The calibration rows, or else the test rows."""
        return self.split.certification if len(self.split.certification) else self.split.test

    def figures(self) -> dict[str, Any]:
        """Return its part of a summary."""
        sampling = self.design.about(self.scored) if len(self.scored) else self.design.sampling
        counts = {"n_calibration": len(self.split.certification), "n_copies": self.copies}
        return sampling.to_json() | counts | {"n_unused": self.unused}


def _held_out(design: Design, cut: Cut, rows: int, least: int, useful: int) -> Split:
    """A promise takes a fifth of the units, but no more than are of use."""

    def units(part: Positions) -> int:
        return len(part if design.groups is None else np.unique(design.groups[part]))

    split = design.split(replace(cut, prior_fraction=1), labels := np.zeros(rows))
    available, unit = units(split.prior), _UNITS[design.sampling.reading]
    if not available:
        raise InputError("no rows are left to learn from. Lower --test-fraction.")
    if not least:
        return split
    held = max(least, min(available // 5, max(useful, 10 * least)))
    if held < available:
        split = design.split(replace(cut, prior_fraction=1 - held / available), labels)
    if units(split.certification) < least or len(split.prior) < LEAST_TRAINING_ROWS:
        why = design.sampling.why if design.sampling.source == "guard" else ""
        raise InputError(
            f"the promise needs {least:,} {unit} of its own and {LEAST_TRAINING_ROWS} rows to learn from, "
            f"and there are {available:,} {unit}. Bring more, or lower any --coverage or --confidence."
            + (f" The rows do not look independent: {why}. If they are, give --independent." if why else "")
        )
    return split


def _training_rows(
    table: pd.DataFrame, target: Floats, design: Design, split: Split
) -> tuple[Positions, int]:
    """Return the rows to learn from, in the table's order, and the number of copies that are left out.

    Rows with the same inputs and different targets measure the noise, so they all stay. A row that repeats
    the target too says that there is none, and a handful of those are believed. So they go however few.
    """
    sampling, rows = design.sampling, np.sort(split.prior)
    if sampling.reading == "independent" and sampling.source == "user":
        return rows, 0
    if design.inputs is not None:  # The design keeps one row of each input.
        rows = np.flatnonzero(np.isin(design.inputs, design.inputs[rows]))
        copied = pd.DataFrame({"inputs": design.inputs[rows], "target": target[rows]}).duplicated().to_numpy()
    else:
        own = table.iloc[rows].reset_index(drop=True)
        names = identifiers(own)  # A copy may have a new one, unless there are no other inputs.
        own = pd.concat(
            [own.drop(columns=names if len(names) < own.shape[1] else []), pd.Series(target[rows])], axis=1
        )
        if (copied := own.duplicated().to_numpy()).any():
            copied = copied & is_rare(own, len(own))
    return rows[~copied], int(copied.sum())


def _shuffled(rows: int, seed: int) -> Positions:
    return np.random.default_rng(stream_seed(seed, "regression rows")).permutation(rows)


@dataclass(frozen=True)
class RegressionRows:
    """Each part as numbers, or None where it has no rows."""

    preprocessing: Preprocessing
    train: Rows
    calibration: Rows | None
    test: Rows | None

    @classmethod
    def of(cls, table: pd.DataFrame, target: pd.Series, split: Split, preprocessing: Preprocessing) -> Self:
        """Encode each part."""

        def part(rows: Positions) -> Rows:
            x = np.ascontiguousarray(preprocessing.unscaled(table.iloc[rows]))
            return x, target.iloc[rows].astype("float64").to_numpy(copy=True)

        calibration, test = (part(rows) if len(rows) else None for rows in (split.certification, split.test))
        return cls(preprocessing, part(split.prior), calibration, test)
