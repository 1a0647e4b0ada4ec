"""From a table to a fixed classifier with exact bounds.

It learns as `Procedure`'s prior does, and no further.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.claims.thresholds import needs_pilot
from boundlab.models.ensemble import learning_curves
from boundlab.models.ensemble.certified import Certified
from boundlab.models.ensemble.procedure import LEAST_ROWS, LearntPrior, Options, Procedure
from boundlab.models.errors import InputError
from boundlab.models.tabular.design import Design
from boundlab.models.tabular.diagnostics import Diagnostics
from boundlab.models.tabular.reading import Reading
from boundlab.models.tabular.splits import Cut, Positions, Split

_PAST_SHARE = 0.7
_MOST_SHARE_FOR_SLICES = 0.6  # a claim about a class or a subgroup has only a part of the held-out rows
_SLACK = 1e-4


class FixedProcedure(Procedure):
    """The held-out rows are read once, by `certify`, and nothing is fitted afterwards."""

    def __init__(
        self,
        table: pd.DataFrame,
        labels: Positions,
        classes: Sequence[Any],
        options: Options,
        asked: ClaimOptions,
    ) -> None:
        self._asked, self._wanted = asked, asked.wanted(classes)
        self._population = Population.of(table, labels, asked)
        self._design = Design.of(table, self._population.groups, asked.group, asked.time)
        self._whole = table
        if unused := self._design.group or self._design.time:  # new rows lie outside all of its values
            reading = options.reading or Reading()
            options = replace(options, reading=replace(reading, layout=reading.layout or list(table.columns)))
            table = table.drop(columns=unused)
        if table.empty:
            raise InputError(
                "the table has no inputs but its groups or times. Add columns that describe each row."
            )
        super().__init__(table, labels, classes, options)
        groups = self._population.groups
        cuts = [] if groups is None else (np.flatnonzero(np.diff(groups[self._first_rows()])) + 1).tolist()
        self._schema = replace(self._schema, linear=not options.image_shape, cuts=cuts)

    def certify(self, prior: LearntPrior) -> Certified:
        """Score the held-out rows, and judge the claims."""
        predictor, split, requirement = prior.predictor, prior.split, self._asked.requirement(self._classes)
        held, pilot = split.certification, np.zeros(0)
        if needs_pilot(requirement, grouped=bool(self._asked.group)):
            pilot = np.asarray(Answers.of(predictor.vote(prior.validation), requirement).score)
        answers = Answers.of(predictor.chances(self._table.iloc[held]), requirement)
        evidence = Evidence(held, self._population.take(held), answers, pilot, _SLACK)
        summary = {"predictor": "fixed", **judge(evidence, self._asked, self._classes), **prior.members()}
        summary |= {"n_prior": len(split.prior), "n_train": len(split.train), "n_test": len(split.test)}
        summary |= {"period": self._design.period(self._whole, held), "test_error": None}
        if len(split.test):
            tested = Answers.of(predictor.chances(self._table.iloc[split.test]), requirement).at(
                summary["threshold"]
            )
            wrong = (tested != self._labels[split.test])[tested >= 0]
            summary["test_error"] = float(wrong.sum() / max(1, len(wrong)))
        plain = not (self._asked.group or self._asked.time)
        diagnostics = Diagnostics(self._table, self._labels, self.preprocessing, iid=plain)
        summary["repeated_rows"] = diagnostics.repeated_rows(split)
        summary["warnings"] += diagnostics.warnings(split)
        learnt = split.train if requirement else split.prior
        return Certified(predictor, summary, prior.cut, split, self._marks(learnt), evidence)

    def _first_rows(self) -> Positions:
        split = self._split(replace(self._cut, prior_fraction=_PAST_SHARE) if self._asked.time else self._cut)
        if self._asked.time and min(len(split.prior), len(split.certification)) < LEAST_ROWS / 2:
            raise InputError(
                f"--time {self._asked.time} has too few different values to part the past from the rest."
            )
        return split.prior

    def _split(self, cut: Cut) -> Split:
        return self._design.split(cut, self._labels)

    def _share(self, curve: learning_curves.Curve) -> float:
        if self._asked.time:
            return _PAST_SHARE
        train, groups = self._split(self._cut).train, self._population.groups
        # Only the number of groups is used. Their sizes are data of the rows that may be held out.
        first = self._first_rows()
        units = (
            len(train)
            if groups is None
            else round(len(np.unique(groups[first])) / learning_curves.FIRST_SHARE)
        )
        rows = len(train) if groups is None else round(len(first) / learning_curves.FIRST_SHARE)
        sliced = self._asked.by or self._asked.require or any(claim.kind != "error" for claim in self._wanted)
        most = _MOST_SHARE_FOR_SLICES if sliced else 1
        return learning_curves.best_holdout_share(curve, rows, units, self._asked.delta, most)
