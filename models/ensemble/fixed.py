"""From a table to a fixed classifier with exact bounds. It learns a prior, and no further."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.claims import kinds
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.claims.thresholds import needs_pilot
from boundlab.models.ensemble import learning_curves
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.learners import Problem
from boundlab.models.ensemble.procedure import LEAST_ROWS, LearntPrior, Options, Procedure
from boundlab.models.errors import InputError
from boundlab.models.guard import guard
from boundlab.models.guard.design import PAST_SHARE
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.splits import Positions

_MOST_SHARE_FOR_SLICES = 0.6  # a claim about a class or a subgroup has only a part of the held-out rows
_SLACK = 1e-4


def procedure_for(
    table: pd.DataFrame,
    labels: Positions,
    classes: Sequence[Any],
    options: Options,
    asked: ClaimOptions,
    *,
    fixed: bool = False,
) -> Procedure:
    """Take the table's safe reading, and return the procedure that suits it and the claims.

    Only a fixed predictor has claims about groups, a back-test, or more than its error.
    """
    if unfit := [each.text for each in asked.wanted(classes) if each.target != "classes"]:
        raise InputError(
            f"{unfit[0]} is no claim about classes. For a quantity, use `boundlab regress` or `boundlab "
            "audit`."
        )
    design = guard(table, labels, pixels=bool(options.image_shape), **asked.reading)
    if len(design.rows) < min(LEAST_ROWS, len(table)):
        raise InputError(
            f"only {len(design.rows)} rows are distinct, as {design.sampling.why}. Bring more or, if they "
            "are independent draws, say so with --independent."
        )
    plain = design.groups is None and design.times is None and not (fixed or asked.any)
    return (Procedure if plain else FixedProcedure)(table, labels, classes, options, asked, design)


class FixedProcedure(Procedure):
    """The held-out rows are read once, by `certify`, and nothing is fitted afterwards."""

    fixed = True

    def __post_init__(self) -> None:
        table = self._whole = self._table
        self._population = Population.of(table, self._labels, self._asked, self._design)
        if unused := self._design.sampling.column:  # new rows lie outside all of its values
            reading = self._options.reading or Reading()
            reading = replace(reading, layout=reading.layout or list(table.columns))
            self._options, self._table = replace(self._options, reading=reading), table.drop(columns=unused)
        if self._table.empty:
            raise InputError(
                f"the table has no inputs but its groups or times, {unused!r}. Add columns that describe "
                "each row or, if the rows are independent draws, say so with --independent."
            )
        super().__post_init__()

    def certify(self, prior: LearntPrior, attempt: int = 1) -> Certified:
        """Score the held-out rows, and judge the claims."""
        predictor, split, asked = prior.predictor, prior.split, replace(self._asked, attempt=attempt)
        held, pilot, requirement = split.certification, np.zeros(0), asked.requirement(self._classes)
        if needs_pilot(requirement, grouped=self._design.groups is not None):
            pilot = np.asarray(Answers.of(predictor.vote(prior.validation), requirement).score)

        def answers(rows: Positions) -> Answers:
            chances = predictor.chances(self._table.iloc[rows])
            return Answers.of(chances, requirement, None, asked.wanted(self._classes))

        evidence = Evidence(held, self._population.take(held), answers(held), pilot, _SLACK)
        summary = {"predictor": "fixed", **Judge(asked, self._classes, self._design.about(held))(evidence)}
        summary |= {"n_prior": len(split.prior), "n_train": len(split.train), "n_test": len(split.test)}
        summary["test_error"] = None
        if len(split.test):
            tested = answers(split.test).at(summary["threshold"])
            wrong = (tested != self._labels[split.test])[tested >= 0]
            summary["test_error"] = float(wrong.sum() / max(1, len(wrong)))
        learnt = split.train if requirement else split.prior
        return self._certified(predictor, summary, prior, self._whole, learnt, evidence)

    def _first_rows(self) -> Positions:
        if self._design.times is None:
            return super()._first_rows()
        split = self._split(replace(self._cut, prior_fraction=PAST_SHARE))
        if min(len(split.prior), len(split.certification)) < LEAST_ROWS / 2:
            raise InputError(
                f"{self.sampling.column!r} has too few different times to part the past from the rest. Name "
                "another column with --time or, if the rows are independent draws, say so with --independent."
            )
        return split.prior

    def _problem(self) -> Problem:
        found, groups = super()._problem(), self._design.groups
        cuts = [] if groups is None else (np.flatnonzero(np.diff(groups[self.first])) + 1).tolist()
        return replace(found, linear=not found.image_shape, cuts=cuts)

    def _share(self, curve: learning_curves.Curve) -> float:
        if self._design.times is not None:
            return PAST_SHARE
        rows = units = len(self._split(self._cut).train)
        if (groups := self._design.groups) is not None:
            # Only the first groups are counted. The others' sizes are data of rows that may be held out.
            rows = round(len(self.first) / learning_curves.FIRST_SHARE)
            units = round(len(np.unique(groups[self.first])) / learning_curves.FIRST_SHARE)
        asked = self._asked
        sliced = asked.by or asked.gap or asked.require or asked.wanted(self._classes) != [kinds.Error()]
        delta = self.sampling.budget(asked.confidence, asked.attempt)[0].delta
        return learning_curves.best_holdout_share(
            curve, rows, units, delta, _MOST_SHARE_FOR_SLICES if sliced else 1
        )
