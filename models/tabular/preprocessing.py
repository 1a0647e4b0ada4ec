"""From a table to a model's inputs. Everything here is learnt, so it is fitted on prior rows alone."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter, ValidationError

from boundlab.models.errors import listed
from boundlab.models.tabular.columns import (
    MOST_DEVIATIONS,
    category_codes,
    instants,
    is_date,
    is_identifier,
    is_numeric,
    is_row_number,
    names_an_identifier,
    numbers,
    texts,
)
from boundlab.models.tabular.dates import DateEncoding
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.words import WordEncoding

_FORMAT = 4  # the first had no number, and only the first four fields
_MOST_CATEGORIES = 100  # of one column; rarer ones are treated as unseen
_COMPONENTS = 20
_LEAST_GAPS = 5  # from fewer rows, nothing can be learnt of what a gap means

_NOTES = {
    "identifier": "Left out as an identifier, since it hardly repeats a value",
    "numeric text": "Left out as an identifier, since its numbers are held as text. To use it, convert it",
    "row number": "Left out as a row number, which says nothing of a new row",
    "empty": "Left out as empty",
    "constant": "Constant, and so of no use",
    "gaps": "Missing numbers or dates become the mean",
    "dates": "Dates become a trend, and a place in the year, week and day",
    "categories": "Text becomes categories, and a missing or unseen one is none of them",
    "words": "Free text becomes the weighted counts of its common words",
    "components": "Nearly copies of each other, so their principal components are used",
    "rare": f"Only the {_MOST_CATEGORIES} most common categories are kept",
}


@dataclass(frozen=True)
class Preprocessing:
    """Turns rows into standardised numbers, then one-hot categories, dates, and marks for missing values.

    A missing number becomes the mean. Categories ignore letter case; a missing or unseen one is all zeros.

    Attributes:
        marked: The columns that get a further input, which is 1 where the value is missing.
        layout: Every column that `fit` was given, in order, those left out too.
        findings: For each of `notes`, the columns that it is about.
        by_value: Whether the text 1.0 is the category 1. Models stored in formats 1 and 2 were certified
            without that.
        components: Directions among the standardised numbers, which `unscaled` gives in their place.
    """

    __pydantic_config__ = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    numeric: list[str]
    centre: list[float]
    spread: list[float]
    categories: dict[str, list[str]]
    dates: dict[str, DateEncoding] = field(default_factory=dict)
    marked: list[str] = field(default_factory=list)
    layout: list[str] = field(default_factory=list)
    findings: dict[str, list[str]] = field(default_factory=dict)
    by_value: bool = False
    words: dict[str, WordEncoding] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    components: list[list[float]] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        *,
        pooled: bool = False,
        mark_missing: bool = True,
        keep_all: bool = False,
        keep_row_numbers: bool = True,
        reading: Reading | None = None,
        vocabulary: bool = True,
    ) -> Self:
        """Learn from `table`. `pooled` gives all columns one mean and deviation, as suits pixels.

        Identifiers and empty columns are left out, unless they are pixels or all that there is. A regression
        keeps row numbers, which may be its time axis. A column whose type the `reading` states is kept.
        Without `vocabulary` no words are learnt, which is enough for the notes.
        """
        table, reading = _named(table), reading or Reading()
        layout, gaps = list(table.columns), table.isna().sum()
        empty = [name for name, count in gaps.items() if count == len(table)]
        guessed = table.drop(columns=list(reading.types), errors="ignore")
        identifiers = [] if pooled else [name for name, column in guessed.items() if is_identifier(column)]
        numbering = [] if pooled or keep_row_numbers else row_numbers(guessed)
        if len({*empty, *identifiers, *numbering}) == len(layout):
            numbering = []
        if pooled or keep_all or len(empty) + len(identifiers) == len(layout):
            empty, identifiers = [], []
        left_out = {*empty, *identifiers, *numbering}
        numeric_text = [name for name in identifiers if _is_numeric_text(table[name])]
        kept = {name: column for name, column in table.items() if name not in left_out}
        numeric = [name for name, column in kept.items() if is_numeric(column)]
        centre, spread, constant = _moments(numbers(table[numeric]), pooled)
        dates = {
            name: DateEncoding.fit(column, reading.orders.get(name))
            for name, column in kept.items()
            if is_date(column) and column.notna().any()
        }
        measured = dict.fromkeys([*numeric, *dates])
        words = {
            name: WordEncoding.fit(kept[name]) if vocabulary else WordEncoding([], [])
            for name in list(kept)
            if reading.types.get(name) == "text"
        }
        counts = {
            n: texts(column).value_counts()
            for n, column in kept.items()
            if n not in measured and n not in words
        }
        findings = {
            "identifier": [name for name in identifiers if name not in numeric_text],
            "numeric text": numeric_text,
            "row number": numbering,
            "empty": empty,
            "constant": [
                name for name, same in zip(numeric, constant, strict=True) if same and not gaps[name]
            ]
            + [name for name, seen in counts.items() if len(seen) == 1 and not gaps[name]],
            "gaps": [name for name in measured if gaps[name]],
            "dates": list(dates),
            "categories": list(counts),
            "words": list(words),
            "rare": [name for name, seen in counts.items() if len(seen) > _MOST_CATEGORIES],
        }
        return cls(
            numeric,
            centre,
            spread,
            {name: sorted(seen.index[:_MOST_CATEGORIES]) for name, seen in counts.items()},
            dates,
            [name for name in findings["gaps"] if mark_missing and not pooled and gaps[name] >= _LEAST_GAPS],
            layout,
            {finding: names for finding, names in findings.items() if names},
            by_value=True,
            words=words,
            reading=reading,
        )

    def with_components(self, table: pd.DataFrame) -> Self:
        """Use principal components, if the numbers are nearly copies of each other, as a spectrum's are.

        Distances between such rows are all along a few directions, which hide the others.
        """
        if len(self.numeric) < 2 * _COMPONENTS or len(table) < 2 * _COMPONENTS:
            return self
        values = (self.unscaled(table.iloc[:5000])[:, : len(self.numeric)] - self.centre) / self.spread
        _, sizes, directions = np.linalg.svd(values, full_matrices=False)
        if np.square(sizes[_COMPONENTS // 2 :]).sum() >= 1e-3 * np.square(sizes).sum():
            return self
        kept = directions[:_COMPONENTS][sizes[:_COMPONENTS] > 1e-7 * sizes[0]]
        return replace(self, components=kept.tolist(), findings=self.findings | {"components": self.numeric})

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Read what `to_json` or an earlier release wrote. Anything else raises ValueError."""
        if not isinstance(content, Mapping) or content.get("format", 1) not in range(1, _FORMAT + 1):
            raise ValueError("the preprocessing is not in a format that this release of Boundlab knows")
        fields = {name: value for name, value in content.items() if name != "format"}
        try:
            read = TypeAdapter(cls).validate_json(json.dumps(fields))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise ValueError(f"the preprocessing is damaged at {where}: {first['msg'].lower()}") from None
        used, measured = read.columns, [*read.numeric, *read.dates]
        if not (
            len(read.numeric) == len(read.centre) == len(read.spread)
            and min([1, *read.spread, *(date.spread for date in read.dates.values())]) > 0
            and len(measured) + len(read.categories) + len(read.words) == len(set(used)) == len(used)
            and all(
                len(set(each.words)) == len(each.words) == len(each.weights) for each in read.words.values()
            )
            and all(len(set(seen)) == len(seen) for seen in read.categories.values())
            and all(len(direction) == len(read.numeric) for direction in read.components)
            and set(read.marked) <= set(measured)
            and read.findings.keys() <= _NOTES.keys()
        ):
            raise ValueError("the preprocessing is damaged: its columns, means and deviations do not agree")
        return read

    def to_json(self) -> dict[str, Any]:
        """Return everything as plain JSON."""
        return {"format": _FORMAT, **asdict(self)}

    @property
    def columns(self) -> list[str]:
        """The columns that a table must have."""
        used = dict.fromkeys([*self.numeric, *self.categories, *self.dates, *self.words])
        return [name for name in self.layout or used if name in used]

    @property
    def width(self) -> int:
        """The number of inputs that a row becomes."""
        dated = sum(1 + 2 * len(date.cycles) for date in self.dates.values())
        listed_out = [*self.categories.values(), *(encoding.words for encoding in self.words.values())]
        return len(self.components or self.numeric) + sum(map(len, listed_out)) + dated + len(self.marked)

    def kind(self, column: str) -> str:
        """Return number, category, text, date or left out."""
        kinds: dict[str, Any] = {"category": self.categories, "text": self.words, "date": self.dates}
        kinds["number"] = self.numeric
        return next((kind for kind, names in kinds.items() if column in names), "left out")

    def notes(self) -> list[str]:
        """Say what was left out, filled in or encoded."""
        return [f"{_NOTES[finding]}: {listed(names)}." for finding, names in self.findings.items()]

    def left_out(self) -> list[str]:
        """Return those of the notes that are about columns which the model does not see."""
        return [note for note in self.notes() if note.startswith("Left out")]

    def unseen(self, table: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        """Yield each column that holds categories which the model does not know, with those cells."""
        table = _named(table)
        for name, seen in self.categories.items():
            if not (unknown := category_codes(table[name], seen, by_value=self.by_value) < 0).any():
                continue
            cells = table[name][unknown]
            if len(cells := cells[~texts(cells).fillna("?").eq("?").to_numpy(bool)]):
                yield name, cells

    def __call__(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """Encode each row by itself: no row affects another."""
        table = _named(table)
        values = numbers(table[self.numeric])
        with np.errstate(over="ignore"):
            values -= self.centre
            values /= self.spread
        values[np.isnan(values)] = 0
        values.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=values)
        return np.ascontiguousarray(np.concatenate([values, *self._others(table)], axis=1, dtype=np.float32))

    def unscaled(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Encode the rows but leave the numbers as they are, for a model that standardises them itself."""
        table = _named(table)
        values = numbers(table[self.numeric])
        np.copyto(values, self.centre, where=np.isnan(values))
        if self.components:
            values = (values - self.centre) / self.spread @ np.transpose(self.components)
        return np.concatenate([values, *self._others(table)], axis=1)

    def _others(self, table: pd.DataFrame) -> Iterable[NDArray[Any]]:
        for name, seen in self.categories.items():
            yield category_codes(table[name], seen, by_value=self.by_value)[:, None] == np.arange(len(seen))
        for name, encoding in self.dates.items():
            yield encoding(table[name])
        for name in self.marked:
            yield (
                instants(table[name]).isna().to_numpy()[:, None]
                if name in self.dates
                else np.isnan(numbers(table[[name]]))
            )
        for name, words in self.words.items():
            yield words(table[name])


def row_numbers(table: pd.DataFrame) -> list[str]:
    """Name the columns that number the rows, and that their names do not already give away."""
    return [name for name, column in table.items() if is_row_number(column) and not is_identifier(column)]


def _is_numeric_text(column: pd.Series) -> bool:
    named = is_numeric(column) or names_an_identifier(str(column.name))
    return not named and pd.to_numeric(texts(column).dropna(), errors="coerce").notna().mean() > 0.9


def _moments(values: NDArray[np.float64], pooled: bool) -> tuple[list[float], list[float], list[bool]]:
    """Return each column's mean and deviation, and whether it is constant, in which case the latter is 1."""
    known = np.ma.masked_invalid(values, copy=False).shrink_mask()
    sample = known.reshape(-1, 1) if pooled else known
    with np.errstate(over="ignore", invalid="ignore"):
        centre, spread = (np.nan_to_num(np.ma.filled(v, 0)) for v in (sample.mean(0), sample.std(0)))
    constant = spread <= 1e-12 * np.abs(centre)
    moments = centre, np.where(constant, 1, spread), constant
    centres, spreads, constants = (np.broadcast_to(v, values.shape[1]).tolist() for v in moments)
    return centres, spreads, constants


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table if table.columns.inferred_type == "string" else table.rename(columns=str)
