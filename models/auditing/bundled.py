"""The two kinds of model that a bundle may hold, as sources of answers."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boundlab.bounds.holdout import holdout_bound
from boundlab.models.auditing.rows import AuditedRows
from boundlab.models.auditing.sources import Labels, Said
from boundlab.models.auditing.stored import SURPRISE, Flags, Stored, unusual
from boundlab.models.bundle import LEARNT, SUMMARY, Bundle
from boundlab.models.claims import Measure, kinds
from boundlab.models.claims.evidence import Answers
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError, listed
from boundlab.models.gp.methods import far_outside
from boundlab.models.guard import Design, known
from boundlab.models.guard.copies import IMPROBABLE
from boundlab.models.serving import Classifier, model_in
from boundlab.models.tabular.columns import label_codes

_UNRECORDED = "This bundle does not record {}, so it cannot tell whether it saw any of these."


def source_of(bundle: Bundle, name: str, X: Any = None) -> Stored:
    """Return a bundle's model. `name` says where it came from."""
    if isinstance(model := model_in(bundle), Classifier):
        return _Classifier(bundle, model, name, X)
    return (_Quantities if bundle.kind == "tuned" else _Regressor)(bundle, model, name, X)


class _Classifier(Stored):
    _model: Classifier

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
        notes = self._type(table)
        self._said, self._chances = said, chances = self._model.answer(self._typed)
        answers = Answers.of(chances, requirement, None if requirement else said, options.wanted(labels))
        return Said(answers, self._model.labels(said), warnings=notes, scores=chances)

    def answers(self, measures: Iterable[Measure]) -> Answers:
        return Answers.of(self._chances, None, self._said, measures)

    def learnt(self, rows: AuditedRows) -> tuple[Flags, Flags, float, list[str]]:
        """Later rows may repeat its own about as often as its held-out rows did."""
        summary, none, chance = self.result.summary, np.zeros(len(rows.table), bool), 1.0
        if LEARNT not in self.bundle.files:
            return none, none, chance, [_UNRECORDED.format("its rows")]
        marks, labels = self.bundle[LEARNT]["marks"], len(self._model.classes_)
        matches = known.matches(self.preprocessing, self._typed, marks, labels)
        if "repeated_rows" in summary:
            chance = holdout_bound(summary["repeated_rows"], summary["n_cert"], SURPRISE)
            chance *= summary["n_train"] / summary["n_prior"]
        repeats = matches[np.arange(len(none)), rows.truth.clip(min=0)] & (rows.truth >= 0)
        return np.asarray(matches.any(1)), repeats, chance, []

    def served(self, rows: AuditedRows, design: Design) -> dict[str, dict[str, Any]]:
        typed, learnt = self._typed, self.bundle.files.get(LEARNT)
        own = (SUMMARY, "data.json", "split.safetensors", LEARNT)
        files = {name: content for name, content in self.bundle.files.items() if name not in own}
        if learnt is None:
            return files
        table = typed.join(rows.table.drop(columns=typed.columns, errors="ignore"))
        more = known.marks(self.preprocessing, table, rows.truth.clip(min=0), design.sampling)
        kept = learnt.keys() & (more.keys() if design.sampling.strangers else {"marks"})
        return files | {LEARNT: {name: np.union1d(learnt[name], more[name]) for name in kept}}


class _Regressor(Stored):
    @property
    def inputs_recur(self) -> bool:
        """Not if none of its own did, as in a series."""
        return super().inputs_recur and pd.DataFrame(self.bundle["rows.safetensors"]["x"]).duplicated().any()

    def asked(self, options: ClaimOptions) -> ClaimOptions:
        """By default, claim again what the bundle claims."""
        if not options.names_claims:
            own = [claim.measure.text for claim in self.result.proved]
            options = replace(options, claims=own, cap=self.result.options.cap)
        options.check_quantities(kinds.Coverage, kinds.Mean, kinds.Loss)
        return options

    def said(self, table: pd.DataFrame, labels: Labels, options: ClaimOptions) -> Said:
        notes = self._type(table)
        self._predicted, far, _ = self._model.answer(self._typed)
        answers = self.answers(options.wanted(None))
        return Said(answers, answers.usual, warnings=[*notes, far_outside(far, len(table))] if far else notes)

    def answers(self, measures: Iterable[Measure]) -> Answers:
        means, deviations = self._predicted[["prediction", "std"]].to_numpy().T
        factor = self.result.summary.get("interval_factor")
        wide = (each for each in measures if factor is not None and each.reads == "interval")
        return Answers(means, values={each.key: factor * deviations for each in wide})

    def learnt(self, rows: AuditedRows) -> tuple[Flags, Flags, float, list[str]]:
        """The rows that made its promise count too. An unusual row seldom recurs with its very target."""
        train, record = self.bundle.files.get("rows.safetensors"), self.bundle.files.get(LEARNT, {})
        marks = known.row_marks(self.preprocessing, self._typed, rows.truth)
        own = np.isin(marks, known.quantity_marks(train["x"], train["y"]) if train else [])
        seen, repeats = (own | np.isin(marks, record.get("marks", []))).T
        if repeats.any():
            repeats = repeats & unusual(self._typed.assign(**{"\0": rows.truth}), self.result.n_train)
        doubts = (
            [_UNRECORDED.format("the rows that it held out")] if self.result.proved and not record else []
        )
        return seen, repeats, IMPROBABLE, doubts


class _Quantities(_Regressor):
    """A tuned regressor, whose intervals all have one width."""

    def answers(self, measures: Iterable[Measure]) -> Answers:
        said, width = self._predicted["prediction"].to_numpy(), self.result.half_width
        wide = (each for each in measures if width is not None and each.reads == "interval")
        return Answers(said, values={each.key: np.full(len(said), width) for each in wide})
