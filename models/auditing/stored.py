"""Later rows against a bundle: which of them are new to its model, and whether they contradict its claims."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.bounds.holdout import holdout_bound
from boundlab.models.auditing.rows import LEAST_ROWS, AuditedRows
from boundlab.models.auditing.sources import Source
from boundlab.models.bundle import LEARNT, Bundle
from boundlab.models.claims import Claim, Measure
from boundlab.models.claims.counting import Count, counted_again
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError, column_called
from boundlab.models.guard import Design, Sampling, known
from boundlab.models.guard.copies import is_rare
from boundlab.models.guard.values import row_codes
from boundlab.models.results import Result
from boundlab.models.tabular.new_rows import typed_rows
from boundlab.models.tabular.preprocessing import Preprocessing

Flags = NDArray[np.bool_]

SURPRISE = 1e-3
_OFTEN = 3  # an input that later rows hold this many times is part of their distribution


class Stored(Source):
    """A bundle's model. `X` has the rows as it takes them, if the table does not name its columns.

    It is asked once, by `said`, so that a stochastic model's draws are the same for all claims.
    """

    def __init__(self, bundle: Bundle, model: Any, name: str, X: Any) -> None:
        self.bundle, self._model, self.name, self.X = bundle, model, name, X
        self.preprocessing: Preprocessing = model.preprocessing
        self.result = Result.of(bundle)

    @property
    def stored(self) -> Self:
        return self

    def to_json(self) -> dict[str, str]:
        return {"bundle": self.name}

    @property
    def needs(self) -> list[str]:
        return self.preprocessing.columns if self.X is None else []

    @property
    def categories(self) -> list[str]:
        return [
            name for name in self.needs if self.preprocessing.kind(name) not in ("number", "date", "image")
        ]

    @property
    def inputs_recur(self) -> bool:
        """Whether a new row may have, by chance, an input that it learnt from."""
        return self.result.sampling.reading != "distinct"

    def asked(self, options: ClaimOptions) -> ClaimOptions:
        """Return what to claim of it, given what the user asks for."""
        return options

    def answers(self, measures: Iterable[Measure]) -> Answers:
        """Return its own answers, with what else the measures read."""
        raise NotImplementedError

    def learnt(self, rows: AuditedRows) -> tuple[Flags, Flags, float, list[str]]:
        """Mark the rows whose inputs it learnt from, and those that repeat a target too.

        Return as well the share of new rows that may do the second by chance, and what it cannot tell.
        """
        raise NotImplementedError

    def served(self, rows: AuditedRows, design: Design) -> dict[str, dict[str, Any]]:
        """Return the model's files, for a bundle whose new threshold has learnt from these rows."""
        raise NotImplementedError

    def _type(self, table: pd.DataFrame) -> list[str]:
        """Keep the rows as the model takes them, and return what was assumed."""
        with warnings.catch_warnings(record=True, action="always") as notes:
            self._typed = typed_rows(table if self.X is None else self.X, self.preprocessing)
        return [str(note.message) for note in notes or ()]

    def design(self, rows: AuditedRows) -> Design:
        """Read the later rows as the bundle read its own, unless the user or the rows say otherwise."""
        then, table = self.result.sampling, rows.table
        if any(rows.options.reading.values()) or then.reading != "groups":
            design = rows.design(pixels=bool(self.result.data["image_shape"]))
        elif (column := column_called(str(then.column), list(table))) is None:
            raise InputError(
                f"the model learnt from groups of rows, and these rows lack the column {then.column!r} that "
                "tells which groups are new to it. Add it, or name theirs with --group. If each row is a "
                "draw of its own, say so with --independent."
            )
        elif not self.knows(then):
            raise InputError(
                "this bundle does not record the groups that its model learnt from. Remove their rows, and "
                f"say that you have with --group {then.column!r}."
            )
        else:
            design = Design.of(table, Sampling("groups", "assumed", column))
        found_none = design.sampling.reading == "independent" and not rows.options.independent
        if found_none and then.reading == "distinct":
            ignored = [name for name in table if name not in self.preprocessing.columns]
            design = Design.of(table, replace(design.sampling, reading="distinct", why="", ignored=ignored))
        return replace(design, sampling=replace(design.sampling, strangers=self.knows(design.sampling)))

    def knows(self, sampling: Sampling) -> bool:
        """Say whether it can tell the units of a reading that it has learnt from."""
        is_own = str(sampling.column).casefold() == str(self.result.sampling.column).casefold()
        return sampling.reading != "groups" or (is_own and "groups" in self.bundle.files.get(LEARNT, {}))

    def unseen(self, rows: AuditedRows, design: Design, fingerprint: str) -> tuple[Flags, list[str]]:
        """Mark the rows that are new to the model. Inputs and groups decide that, and never a label."""
        if fingerprint == self.result.data["fingerprint"]:
            raise InputError("this is the table that the model learnt from. Audit it on other rows.")
        (seen, repeats, chance, doubts), what = self.learnt(rows), "rows"
        if seen.any() and self.inputs_recur:
            seen = seen & unusual(self._typed, self.result.n_train)
        then, groups, knows = self.result.sampling, design.groups, self.knows(design.sampling)
        if groups is not None:
            what, names = "rows or groups", known.group_marks(rows.table[design.sampling.column])
            seen |= np.isin(names, self.bundle[LEARNT]["groups"] if knows else names[seen])
        if then.reading == "groups" and (groups is None or not knows):
            doubts.append(
                f"Later rows of a {then.column!r} that the model learnt from are not left out. If there are "
                "any, nothing here is about new groups."
            )
        if seen.any() and (~seen).sum() < LEAST_ROWS:
            raise InputError(
                f"the model learnt from {seen.sum():,} of the {len(seen):,} {what}. Audit it on other rows."
            )
        if not rows.options.independent:
            _refuse_too_many(repeats[~seen], chance)
        warning = f"Left out {seen.sum():,} rows, of {what} that it learnt from. The claims are about others."
        return ~seen, [*doubts, warning] if seen.any() else doubts

    def counts(
        self, rows: AuditedRows, design: Design, places: NDArray[np.int64]
    ) -> Iterator[tuple[Claim, Count]]:
        """Count each of the bundle's claims again, on the `places` of later rows."""
        asked, claims = self.result.options, self.result.proved
        terms = asked.terms(rows.labels)
        measures = {each.measure.text: Measure.parse(each.measure.text, terms) for each in claims}
        answers = self.answers(measures.values())
        present = [
            text for text in asked.by if ClaimOptions(by=[text]).columns([*rows.table, rows.target.name])
        ]
        population = Population.of(rows.table, rows.truth, ClaimOptions(by=present), design, rows.target)
        return counted_again(claims, measures, Evidence.at(places, population, answers))

    def contradictions(self, rows: AuditedRows, design: Design, places: NDArray[np.int64]) -> dict[str, Any]:
        """Hold the bundle's claims against later rows. One is contradicted if their other bound passes it."""
        counts, found = list(self.counts(rows, design, places)), []
        delta = design.sampling.budget(rows.options.confidence)[0].each(max(1, len(counts))).delta
        for claim, count in counts:
            low, high = claim.proved
            if claim.lower is None:
                broken = count.bound("lower", delta) > high
            else:
                broken = count.bound("upper", delta) < low
            now = count.claim(
                lower=claim.lower, upper=claim.upper, delta=delta, by=claim.by, value=claim.value
            )
            found.append(now.to_json() | {"contradicted": broken})
        return {
            "bundle_claims": found,
            "bundle_asked": self.result.summary.get("asked", {}),
            "contradicted": any(each["contradicted"] for each in found),
        }


def unusual(table: pd.DataFrame, draws: int) -> Flags:
    """Mark the rows that so many others could hardly repeat by chance."""
    codes = row_codes(table)
    return is_rare(table, draws) & (np.bincount(codes)[codes] < _OFTEN)


def _refuse_too_many(repeats: Flags, chance: float) -> None:
    if repeats.any() and 1 - holdout_bound(int((~repeats).sum()), len(repeats), SURPRISE) > chance:
        raise InputError(
            f"{repeats.sum():,} rows equal one that the model learnt from. That is more than chance "
            "explains, and their values cannot tell which are copies. Remove the rows that it learnt "
            "from or, if all of these are new, say so with --independent."
        )
