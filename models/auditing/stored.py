"""Later rows against a bundle: which of them are new to its model, and whether they contradict its claims."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab.bounds.holdout import holdout_bound
from boundlab.models.auditing.rows import LEAST_ROWS, AuditedRows
from boundlab.models.auditing.sources import Labels, Said, Source
from boundlab.models.bundle import LEARNT, SUMMARY, Bundle
from boundlab.models.claims import Claim
from boundlab.models.claims.counting import Count, counted_again
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError, listed
from boundlab.models.guard import Design, Sampling, known
from boundlab.models.guard.copies import is_rare
from boundlab.models.guard.values import row_codes
from boundlab.models.results import Result
from boundlab.models.serving import Classifier
from boundlab.models.tabular.columns import label_codes
from boundlab.models.tabular.new_rows import typed_rows

_OFTEN = 3  # an input that later rows hold this many times is part of their distribution
_SURPRISE = 1e-3


class Stored(Source):
    """A bundle's classifier. `X` has the rows as it takes them, if the table does not name its columns."""

    def __init__(self, bundle: Bundle, name: str, X: Any = None) -> None:
        self.bundle, self.name, self.X = bundle, name, X
        self.model, self.result = Classifier.of(bundle), Result.of(bundle)

    def to_json(self) -> dict[str, str]:
        return {"bundle": self.name}

    @property
    def needs(self) -> list[str]:
        return self.model.preprocessing.columns if self.X is None else []

    @property
    def categories(self) -> list[str]:
        return [name for name in self.needs if self.model.preprocessing.kind(name) not in ("number", "date")]

    def labels(self, found: list[Any]) -> list[Any]:
        own = self.result.data["labels"]
        if (label_codes(pd.Series(found), own) < 0).all():
            raise InputError(
                f"the rows have none of the model's labels, {listed(list(map(str, own)))}. Check --target."
            )
        return own

    def said(self, table: pd.DataFrame, labels: Labels, options: ClaimOptions) -> Said:
        if labels is None:
            raise InputError("this bundle holds a classifier, and the claims are not about classes.")
        if (requirement := options.requirement(labels)) and "claims" not in self.result.summary:
            raise InputError(
                "--require needs fixed scores, and this classifier is stochastic. Certify a fixed one: see "
                "--predictor."
            )
        with warnings.catch_warnings(record=True, action="always") as notes:
            self._typed = typed_rows(table if self.X is None else self.X, self.model.preprocessing)
        # It is asked once, so that a stochastic model's draws are the same for all claims.
        said, chances = self._answers = self.model.answer(self._typed)
        answers = Answers.of(chances, requirement, None if requirement else said, options.wanted(labels))
        return Said(answers, self.model.labels(said), warnings=[str(note.message) for note in notes or ()])

    def design(self, rows: AuditedRows) -> Design:
        """Read the later rows as the bundle read its own, unless the user or the rows say otherwise."""
        then, table = self.result.sampling, rows.table
        if any(rows.options.reading.values()) or then.reading != "groups" or then.column not in table:
            design = rows.design(pixels=bool(self.result.data["image_shape"]))
        else:
            design = Design.of(table, Sampling("groups", "assumed", then.column))
        if (
            design.sampling.reading == "independent"
            and then.reading == "distinct"
            and not rows.options.independent
        ):
            ignored = [name for name in table if name not in self.model.preprocessing.columns]
            design = Design.of(table, replace(design.sampling, reading="distinct", why="", ignored=ignored))
        return replace(design, sampling=replace(design.sampling, strangers=self.knows(design.sampling)))

    def knows(self, sampling: Sampling) -> bool:
        """Say whether it can tell the units of a reading that it has learnt from."""
        recorded = "groups" in self.bundle.files.get(LEARNT, {})
        return sampling.reading != "groups" or (recorded and sampling.column == self.result.sampling.column)

    def unseen(
        self, rows: AuditedRows, design: Design, fingerprint: str
    ) -> tuple[NDArray[np.bool_], list[str]]:
        """Mark the rows that are new to the model. Inputs and groups decide that, and never a label."""
        typed, everything = self._typed, np.ones(len(rows.table), bool)
        if fingerprint == self.result.data["fingerprint"]:
            raise InputError("this is the table that the model learnt from. Audit it on other rows.")
        if LEARNT not in self.bundle.files:
            return everything, [
                "This bundle does not record its rows, so it cannot tell whether it saw any of these."
            ]
        matches = known.matches(
            self.model.preprocessing, typed, self.bundle[LEARNT]["marks"], len(self.model.classes_)
        )
        seen, what = np.asarray(matches.any(1)), "rows"
        if seen.any() and self.result.sampling.reading != "distinct":  # others may repeat one by chance
            inputs = row_codes(typed)
            seen &= is_rare(typed, self.result.n_train) & (np.bincount(inputs)[inputs] < _OFTEN)
        if design.groups is not None and design.sampling.strangers:
            seen |= np.isin(
                known.group_marks(rows.table[design.sampling.column]), self.bundle[LEARNT]["groups"]
            )
            what = "rows or groups"
        if seen.any() and (~seen).sum() < LEAST_ROWS:
            raise InputError(
                f"the model learnt from {seen.sum():,} of the {len(seen):,} {what}. Audit it on other rows."
            )
        if not rows.options.independent:
            self._refuse_too_many(
                (matches[np.arange(len(seen)), rows.truth.clip(min=0)] & (rows.truth >= 0))[~seen]
            )
        warning = f"Left out {seen.sum():,} rows, of {what} that it learnt from. The claims are about others."
        return ~seen, [warning] if seen.any() else []

    def counts(
        self, rows: AuditedRows, design: Design, places: NDArray[np.int64]
    ) -> Iterator[tuple[Claim, Count]]:
        """Count each of the bundle's claims again, on the `places` of later rows."""
        asked, claims = self.result.options, self.result.proved
        measures = {each.text: each for each in asked.wanted(rows.labels)}
        said, chances = self._answers
        answers = Answers.of(chances, None, said, measures.values())
        present = [text for text in asked.by if ClaimOptions(by=[text]).columns(list(rows.table))]
        population = Population.of(rows.table, rows.truth, ClaimOptions(by=present), design)
        return counted_again(
            claims, measures, Evidence(places, population.take(places), answers.take(places))
        )

    def contradictions(self, rows: AuditedRows, design: Design, places: NDArray[np.int64]) -> dict[str, Any]:
        """Hold the bundle's claims against later rows. One is contradicted if their other bound passes it."""
        counts, found = list(self.counts(rows, design, places)), []
        delta = design.sampling.budget(rows.options.confidence)[0].each(max(1, len(counts))).delta
        for claim, count in counts:
            low, high = claim.proved
            broken = (
                count.bound("lower", delta) > high
                if claim.lower is None
                else count.bound("upper", delta) < low
            )
            now = count.claim(
                lower=claim.lower, upper=claim.upper, delta=delta, by=claim.by, value=claim.value
            )
            found.append(now.to_json() | {"contradicted": broken})
        contradicted = any(each["contradicted"] for each in found)
        return {
            "bundle_claims": found,
            "bundle_asked": self.result.summary.get("asked", {}),
            "contradicted": contradicted,
        }

    def served(self, rows: AuditedRows, design: Design) -> dict[str, dict[str, Any]]:
        """Return the model's files, for a bundle whose new threshold has learnt from these rows."""
        typed, learnt = self._typed, self.bundle.files.get(LEARNT)
        own = (SUMMARY, "data.json", "split.safetensors", LEARNT)
        files = {name: content for name, content in self.bundle.files.items() if name not in own}
        if learnt is None:
            return files
        table = typed.join(rows.table.drop(columns=typed.columns, errors="ignore"))
        more = known.marks(self.model.preprocessing, table, rows.truth.clip(min=0), design.sampling)
        return files | {
            LEARNT: {name: np.union1d(learnt[name], more[name]) for name in learnt.keys() & more.keys()}
        }

    def _refuse_too_many(self, repeats: NDArray[np.bool_]) -> None:
        """Refuse rows that repeat the model's own more often than its held-out rows did."""
        summary = self.result.summary
        if not repeats.any() or "repeated_rows" not in summary:
            return
        chance = holdout_bound(summary["repeated_rows"], summary["n_cert"], _SURPRISE)
        least = 1 - holdout_bound(int((~repeats).sum()), len(repeats), _SURPRISE)
        if least > chance * summary["n_train"] / summary["n_prior"]:
            raise InputError(
                f"{repeats.sum():,} rows equal one that the model learnt from. That is more than chance "
                "explains, and their values cannot tell which are copies. Remove the rows that it learnt "
                "from or, if all of these are new, say so with --independent."
            )
