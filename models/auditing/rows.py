"""An audited table as evidence: its labels, the model's answers, and the reading of its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from boundlab.models.auditing.sources import Labels, Said, Source, complete_numbers
from boundlab.models.claims import thresholds
from boundlab.models.claims.evidence import Evidence, Population
from boundlab.models.claims.measure import STRANGE, Codes, Floats, Measure
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError, find_column, listed
from boundlab.models.guard import Design, guard
from boundlab.models.ledger import Attempts
from boundlab.models.steps import content_key
from boundlab.models.tabular.columns import label_codes
from boundlab.models.tabular.fingerprint import json_labels

LEAST_ROWS = 10
_MOST_LABELS, _MANY_LABELS = 1000, 20

Losses = Mapping[str, Callable[[Any, Any], ArrayLike]]
"""A user's own functions of the true and the predicted values, by name."""


@dataclass(frozen=True, eq=False)
class AuditedRows:
    """Every row of a table, with what a model said. `truth` has places among the `labels`, or quantities."""

    table: pd.DataFrame
    target: pd.Series
    labels: Labels
    truth: NDArray[Any]
    said: Said
    options: ClaimOptions
    answer_columns: Sequence[str]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        target: pd.Series,
        source: Source,
        options: ClaimOptions,
        losses: Losses | None = None,
        labels: Labels = None,
    ) -> Self:
        """Ask the model, and read what else the claims need. `labels` replace the target's own."""
        targets = {measure.target for measure in options.wanted(None)}
        if "classes" in targets:
            labels = labels or source.labels(_labels_of(target))
        truth = cls.truth_of(target, labels)
        if "quantity" in targets:
            complete_numbers(target, f"the target {target.name!r}")
        said, values = source.said(table, labels, options), {}
        columns = [find_column("the inputs", list(table), name, "answer") for name in source.columns]
        measures = options.wanted(labels)
        for measure in (each for each in measures if each.reads == "column"):
            if function := (losses or {}).get(measure.argument):
                values[measure.key] = _own_loss(measure, function, target, said, options)
            else:
                columns.append(name := find_column("the inputs", list(table), measure.argument, "--claim"))
                values[measure.key] = in_range(measure, complete_numbers(table[name], repr(name)))
        if any(each.reads == "interval" and each.key not in said.answers.values for each in measures):
            raise InputError(
                "a coverage is about the intervals of a bundle that promises one. Let its own model answer, "
                "with no --prediction, or claim within:X."
            )
        answers = replace(said.answers, values={**said.answers.values, **values})
        return cls(table, target, labels, truth, replace(said, answers=answers), options, columns)

    @staticmethod
    def truth_of(target: pd.Series, labels: Labels) -> NDArray[Any]:
        """Return each row's place among the labels or, with none, its quantity."""
        if labels is None:
            return pd.to_numeric(target, "coerce").to_numpy(float)
        kinds, distinct = pd.factorize(target)
        places = label_codes(pd.Series(distinct), labels)
        return np.where(places < 0, STRANGE, places)[kinds]

    @property
    def warnings(self) -> list[str]:
        """What counts as wrong, because it cannot be right."""
        if not self.labels or (strange := self.target[self.truth == STRANGE]).empty:
            return list(self.said.warnings)
        names = listed(list(map(str, strange.unique())))
        lacking = f"{len(strange):,} rows have a label that the model lacks ({names}), and count as wrong."
        return [*self.said.warnings, lacking]

    def losses(self) -> list[Floats]:
        """Return how wrong the model is on each row, in each way that is claimed."""
        answers, measures = self.said.answers, self.options.wanted(self.labels)
        found = [answers.values[each.key] for each in measures if each.reads == "column"]
        if self.labels is None and any(each.target for each in measures):
            found.append(np.nan_to_num(np.abs(answers.usual - self.truth), nan=np.finfo(float).max))
        elif any(each.reads == "answer" for each in measures):
            found.append((answers.usual != self.truth).astype(float))
        return found

    def design(self, *, pixels: bool = False) -> Design:
        """Return the reading that the user names, or else the safe one."""
        has_target = any(measure.target for measure in self.options.wanted(None))
        return guard(
            self.table,
            self.truth if has_target else None,
            classes=self.labels is not None,
            pixels=pixels,
            answers=set(self.answer_columns),
            losses=self.losses(),
            **self.options.reading,
        )

    def evidence(self, design: Design, rows: Codes) -> Evidence:
        """Return some of the rows. A few of them are set aside where a threshold needs candidates."""
        if len(rows) < LEAST_ROWS:
            reason = (
                f" That is because {design.sampling.why}; see --independent." if design.sampling.why else ""
            )
            raise InputError(
                f"an audit needs at least {LEAST_ROWS} rows, and {len(rows)} count. Bring more.{reason}"
            )
        answers, pilot = self.said.answers, np.zeros(0)
        if thresholds.needs_pilot(self.options.requirement(self.labels), grouped=design.groups is not None):
            assert answers.score is not None
            aside = thresholds.pilot_rows(rows if design.groups is None else design.groups[rows])
            rows, pilot = rows[~aside], answers.score[rows[aside]]
        return replace(Evidence.at(rows, self.population(design), answers), pilot=pilot)

    def attempts(self, runs: Path | None) -> Attempts:
        """Return their ledger. Rows that have nothing but answers are known by the order of their labels."""
        table = self.table
        if {*table} <= {*self.answer_columns} and (self.truth != self.truth[0]).any():
            table = table.assign(**{"\0": np.arange(len(table))})
        return Attempts(runs, table, self.target)

    def entry(self) -> tuple[str, str]:
        """Return the ledger's request and model: any scores that the claims read, and the answers.

        So further claims about one model are one attempt. But all options bear on a threshold, and another
        threshold is another model.
        """
        answers, measures = self.said.answers, self.options.wanted(self.labels)
        if self.options.require:
            return "", content_key(self.truth, answers.arrays(), self.options)
        values = [answers.values[each.key] for each in measures if each.reads == "column"]
        is_scored = any(each.reads == "score" for each in measures)
        request = content_key(self.said.scores) if is_scored else ""
        return request, content_key(self.truth, answers.usual, values)

    def population(self, design: Design) -> Population:
        """Return every row's label, subgroups and group. The target may be cut into subgroups too."""
        return Population.of(self.table, self.truth, self.options, design, self.target)


def in_range(measure: Measure, values: Floats) -> Floats:
    """Refuse a value outside the range that the user stated."""
    low, high = measure.span()
    if (outside := ~((values >= low) & (values <= high))).any():
        raise InputError(
            f"{measure.argument!r} is {values[outside][0]:g} in data row {outside.argmax() + 1}, outside the "
            f"range {low:g}:{high:g}. Set --range to all that any row could have, or cut the values off "
            "there."
        )
    return values


def _own_loss(
    measure: Measure, function: Callable[..., ArrayLike], target: pd.Series, said: Said, options: ClaimOptions
) -> Floats:
    if said.raw is None or options.require:
        raise InputError(
            f"the loss {measure.argument} needs the model's answers as they are, with no --require."
        )
    values = np.asarray(function(target.to_numpy(), said.raw.to_numpy()), float)
    if values.shape != target.shape:
        raise InputError(
            f"the loss {measure.argument} must return a number for each of the {len(target):,} rows."
        )
    return in_range(measure, values)


def _labels_of(target: pd.Series) -> list[Any]:
    labels = json_labels(np.sort(np.asarray(target.unique())))
    fractional = any(isinstance(label, float) and label % 1 for label in labels)
    if len(labels) > _MOST_LABELS or (
        len(labels) > _MANY_LABELS and (fractional or len(labels) > len(target) / 2)
    ):
        raise InputError(
            f"{target.name!r} has {len(labels):,} values, so it holds no classes. For a quantity, claim mae "
            "with --cap, or within:X. Or name another column with --target."
        )
    return labels
