"""What claims are counted from: each row's label, the model's answer, its subgroups and its group."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.claims.measure import NO_ANSWER, Codes, Floats, Measure, Scored
from boundlab.models.claims.options import ClaimOptions, Requirement, column_and_bins
from boundlab.models.errors import InputError, find_column
from boundlab.models.guard import Design, Sampling
from boundlab.models.tabular.columns import as_cells, texts

_MOST_SUBGROUPS = 50
_MISSING = "(missing)"
_ANSWERS = ("usual", "score", "above", "below")


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's `usual` predictions, and what a threshold on the `score` chooses between.

    `values` holds whatever else the measures read.
    """

    usual: NDArray[Any]
    score: Floats | None = None
    above: Codes | None = None
    below: Codes | None = None
    values: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        scores: Floats,
        requirement: Requirement | None,
        usual: Codes | None = None,
        measures: Iterable[Measure] = (),
    ) -> Self:
        """Take a score for each row and label, such as its probability."""
        usual = scores.argmax(1) if usual is None else usual
        values = {each.key: scores[:, each.label].copy() for each in measures if each.reads == "score"}
        if requirement is None:
            return cls(usual, values=values)
        if (label := requirement.measure.label) is None:
            return cls(usual, scores.max(1), usual, np.full(len(usual), NO_ANSWER), values)
        others = np.where(np.arange(scores.shape[1]) == label, -np.inf, scores)
        return cls(usual, scores[:, label].copy(), np.full(len(usual), label), others.argmax(1), values)

    def at(self, threshold: float | None) -> NDArray[Any]:
        """Return the predictions with this threshold, or with none."""
        if threshold is None or self.score is None or self.above is None or self.below is None:
            return self.usual
        return np.where(self.score >= threshold, self.above, self.below)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return what it holds for each row."""
        own = {name: array for name in _ANSWERS if (array := getattr(self, name)) is not None}
        return {**own, **self.values}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `arrays`."""
        own = {name: arrays[name] for name in _ANSWERS if name in arrays}
        return cls(**own, values={key: array for key, array in arrays.items() if ":" in key})

    def take(self, places: Codes) -> Self:
        """Keep some of the rows."""
        return self.from_arrays({name: array[places] for name, array in self.arrays().items()})


@dataclass(frozen=True, eq=False)
class Population:
    """A table's rows as claims see them.

    Attributes:
        truth: Each row's place among the labels, or its quantity.
        subgroups: For each column of `by` and `gap`, its values. They are part of the table's schema.
        members: For each of those columns, each row's place among its values.
        groups: A number for each row's group.
        copies: Where copies count once, how many rows each stands for.
    """

    truth: NDArray[Any]
    subgroups: Mapping[str, list[str]] = field(default_factory=dict)
    members: Mapping[str, Codes] = field(default_factory=dict)
    groups: Codes | None = None
    copies: Codes | None = None

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        truth: NDArray[Any],
        options: ClaimOptions,
        design: Design,
        target: pd.Series | None = None,
    ) -> Self:
        """Look up the columns that the options name, of which the `target` may be one."""
        if target is not None and target.name is not None:
            table = table.assign(**{str(target.name): target.set_axis(table.index)})
        subgroups, members = dict[str, list[str]](), dict[str, Codes]()
        for flag, wanted in (("--by", options.by), ("--gap", options.gap)):
            for text in wanted:
                name, values, codes = _subgroups(table, text, flag)
                if subgroups.setdefault(name, values) != values:
                    raise InputError(f"{name!r} is cut into subgroups in two ways. Keep one.")
                members[name] = codes
        return cls(truth, subgroups, members, design.groups, design.copies)

    def named(self, wanted: Iterable[str]) -> list[str]:
        """Return the columns that some of the options stand for."""
        names = list(self.subgroups)
        return list(dict.fromkeys(find_column("", names, column_and_bins(t, names)[0], "") for t in wanted))

    def slices(self, name: str) -> Iterator[tuple[str, Codes]]:
        """Return each value of a column, with the places of its rows."""
        values, codes = self.subgroups[name], self.members[name]
        order = np.argsort(codes.astype(np.min_scalar_type(len(values))), kind="stable")  # one pass, if small
        ends = np.bincount(codes, minlength=len(values)).cumsum()
        return zip(values, np.split(order, ends), strict=False)

    def take(self, places: Codes) -> Self:
        """Keep some of the rows."""
        members = {name: codes[places] for name, codes in self.members.items()}
        return replace(self, members=members, **{name: each[places] for name, each in self._own().items()})

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return what it holds for each row."""
        members = {f"by.{place}": self.members[name] for place, name in enumerate(sorted(self.subgroups))}
        return self._own() | members

    def _own(self) -> dict[str, Any]:
        return {
            name: each for name in ("truth", "groups", "copies") if (each := getattr(self, name)) is not None
        }


@dataclass(frozen=True, eq=False)
class Evidence:
    """The rows that a model has not seen.

    Attributes:
        rows: Their places in the table.
        pilot: Scores of other rows, from which candidates for a threshold are taken.
        slack: The share by which a threshold stays below a row's score, where another machine may round that.
    """

    rows: Codes
    population: Population
    answers: Answers
    pilot: Floats = field(default_factory=lambda: np.zeros(0))
    slack: float = 0.0

    @classmethod
    def at(cls, rows: Codes, population: Population, answers: Answers) -> Self:
        """Take some rows, given all of a table's."""
        return cls(rows, population.take(rows), answers.take(rows))

    @property
    def units(self) -> Codes:
        """A number for each row's independent unit, from 0 and with none left out."""
        groups = self.population.groups
        if groups is None:
            return np.arange(len(self.rows))
        return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]

    def scored(self, threshold: float | None) -> Scored:
        """Return the rows as measures see them."""
        groups = self.population.groups
        sizes = None if groups is None else np.bincount(groups)
        return Scored(self.population.truth, self.answers.at(threshold), self.answers.values, groups, sizes)

    def take(self, places: Codes) -> Self:
        """Keep some of the rows."""
        population, answers = self.population.take(places), self.answers.take(places)
        return replace(self, rows=self.rows[places], population=population, answers=answers)

    def about(self, options: ClaimOptions, sampling: Sampling) -> dict[str, Any]:
        """Return what a summary says of what was asked, and of which rows."""
        return {
            "asked": options.to_json(),
            "subgroups": dict(self.population.subgroups),
            **sampling.to_json(),
            "n_cert": len(self.rows),
            "n_groups": None if self.population.groups is None else int(self.units.max()) + 1,
        }

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return its part of a bundle."""
        own = {"rows": self.rows, "pilot": self.pilot, "slack": np.array([self.slack])}
        return own | self.population.arrays() | self.answers.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], subgroups: Mapping[str, list[str]]) -> Self:
        """Undo `to_arrays`."""
        members = {name: arrays[f"by.{place}"] for place, name in enumerate(sorted(subgroups))}
        groups, copies = arrays.get("groups"), arrays.get("copies")
        population = Population(arrays["truth"], subgroups, members, groups, copies)
        answers = Answers.from_arrays(arrays)
        return cls(arrays["rows"], population, answers, arrays["pilot"], float(arrays["slack"][0]))


def _subgroups(table: pd.DataFrame, text: str, flag: str) -> tuple[str, list[str], Codes]:
    wanted, edges = column_and_bins(text, table.columns)
    column = table[name := find_column("the inputs", list(table.columns), wanted, flag)]
    if edges:
        if column.dtype.kind not in "iuf":
            raise InputError(
                f"{flag} {text}: {name!r} holds more than numbers, so it cannot be cut into bins."
            )
        between = [f"{low:g} to under {high:g}" for low, high in itertools.pairwise(edges)]
        values = [f"under {edges[0]:g}", *between, f"{edges[-1]:g} or more"]
        numbers = column.to_numpy(float, na_value=np.nan)
        codes = np.where(np.isnan(numbers), len(values), np.digitize(numbers, edges))
        return name, [*values, _MISSING] if column.isna().any() else values, codes
    kinds, distinct = pd.factorize(column, use_na_sentinel=False)
    codes, merged = pd.factorize(texts(pd.Series(distinct)), sort=True, use_na_sentinel=False)
    if len(merged) > _MOST_SUBGROUPS:
        raise InputError(
            f"{flag} {name} has {len(merged):,} values, and each needs many rows of its own. Put them into "
            f"at most {_MOST_SUBGROUPS} bands, as '{name}:18,40,65' would a number. For several rows a "
            "person, use --group instead."
        )
    first = as_cells(pd.Series(distinct).iloc[np.unique(codes, return_index=True)[1]])
    return name, [value or _MISSING for value in first.tolist()], codes[kinds]
