"""What claims are counted from: each row's label, the model's answer, its subgroups and its group."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.models.claims.options import ClaimOptions, Requirement
from boundlab.models.errors import InputError, find_column
from boundlab.models.tabular.columns import as_cells, texts

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]

NO_ANSWER, WRONG = -1, -2
"""The predictions of a model that abstains, and of one that gives none of the labels."""
LEAST_GROUPS = 10
_MOST_SUBGROUPS = 50


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's `usual` predictions, and what a threshold on the `score` chooses between."""

    usual: Codes
    score: Floats | None = None
    above: Codes | None = None
    below: Codes | None = None

    @classmethod
    def of(cls, scores: Floats, requirement: Requirement | None, usual: Codes | None = None) -> Self:
        """Take a score for each row and label, such as its probability."""
        usual = scores.argmax(1) if usual is None else usual
        if requirement is None:
            return cls(usual)
        if (label := requirement.claim.label) is None:
            return cls(usual, scores.max(1), usual, np.full(len(usual), NO_ANSWER))
        others = np.where(np.arange(scores.shape[1]) == label, -np.inf, scores)
        return cls(usual, scores[:, label].copy(), np.full(len(usual), label), others.argmax(1))

    def at(self, threshold: float | None) -> Codes:
        """Return the predictions with this threshold, or with none."""
        if threshold is None or self.score is None or self.above is None or self.below is None:
            return self.usual
        return np.where(self.score >= threshold, self.above, self.below)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the fields that it has."""
        return {name: array for name, array in vars(self).items() if array is not None}

    def take(self, places: Codes) -> Self:
        """Keep some of the rows."""
        return replace(self, **{name: array[places] for name, array in self.arrays().items()})


@dataclass(frozen=True, eq=False)
class Population:
    """A table's rows as claims see them.

    Attributes:
        truth: Each row's place among the labels.
        subgroups: For each column of `by`, its values. They are part of the table's schema.
        members: For each of those columns, each row's place among its values.
        groups: A number for each row's group.
    """

    truth: Codes
    subgroups: Mapping[str, list[str]] = field(default_factory=dict)
    members: Mapping[str, Codes] = field(default_factory=dict)
    groups: Codes | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, truth: Codes, options: ClaimOptions) -> Self:
        """Look up the columns that the options name."""
        subgroups, members, groups, names = {}, {}, None, list(table.columns)
        for name in (find_column("the inputs", names, wanted, "--by") for wanted in options.by):
            codes, values = pd.factorize(texts(table[name]), sort=True, use_na_sentinel=False)
            if len(values) > _MOST_SUBGROUPS:
                raise InputError(
                    f"--by {name} has {len(values):,} values, and each needs many rows of its own. Add a "
                    f"column that puts them into at most {_MOST_SUBGROUPS} bands. For several rows a person, "
                    "use --group."
                )
            first = as_cells(table[name].iloc[np.unique(codes, return_index=True)[1]])
            subgroups[name], members[name] = [text or "(missing)" for text in first.tolist()], codes
        if options.group:
            name = find_column("the inputs", names, options.group, "--group")
            groups, values = pd.factorize(texts(table[name]))
            if (groups < 0).any():
                raise InputError(
                    f"--group {name} is empty in data row {groups.argmin() + 1}. Name each row's group."
                )
            if len(values) < LEAST_GROUPS:
                raise InputError(
                    f"--group {name} has only {len(values)} groups, and a claim about a new one needs at "
                    f"least {LEAST_GROUPS}. Bring more, or use --by for claims about these."
                )
        return cls(truth, subgroups, members, groups)

    def take(self, places: Codes) -> Self:
        """Keep some of the rows."""
        members = {name: codes[places] for name, codes in self.members.items()}
        groups = None if self.groups is None else self.groups[places]
        return replace(self, truth=self.truth[places], members=members, groups=groups)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return what it holds for each row."""
        members = {f"by.{place}": self.members[name] for place, name in enumerate(sorted(self.subgroups))}
        return {"truth": self.truth, **members, **({} if self.groups is None else {"groups": self.groups})}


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

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return its part of a bundle."""
        own = {"rows": self.rows, "pilot": self.pilot, "slack": np.array([self.slack])}
        return own | self.population.arrays() | self.answers.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], subgroups: Mapping[str, list[str]]) -> Self:
        """Undo `to_arrays`."""
        members = {name: arrays[f"by.{place}"] for place, name in enumerate(sorted(subgroups))}
        answers = Answers(**{item.name: arrays[item.name] for item in fields(Answers) if item.name in arrays})
        population = Population(arrays["truth"], subgroups, members, arrays.get("groups"))
        return cls(arrays["rows"], population, answers, arrays["pilot"], float(arrays["slack"][0]))
