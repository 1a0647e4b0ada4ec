"""Intervals of one width around a predicted quantity, as a claim beside the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boundlab.bounds.budget import Budget
from boundlab.bounds.coverage import least_score, rounded_up
from boundlab.models.claims.counting import Count
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.kinds import Coverage
from boundlab.models.claims.thresholds import Choice

COVERAGE_SHARE = 0.5
"""Of delta."""


@dataclass(frozen=True)
class CoveringJudge(Judge):
    """It also finds the least `half_width` within which the share `coverage` of new rows lies."""

    coverage: float | None = None

    def __call__(
        self,
        evidence: Evidence,
        own_rows: bool | None = None,
        given: Choice | None = None,
        budget: Budget | None = None,
    ) -> dict[str, Any]:
        if self.coverage is None:
            return super().__call__(evidence, own_rows, given, budget) | {"half_width": None}
        budget = budget or self.sampling.budget(self.options.confidence, self.options.attempt)[0]
        delta, scored, measure = budget.take(COVERAGE_SHARE).delta, evidence.scored(None), Coverage()
        width = rounded_up(least_score(abs(scored.said - scored.truth), self.coverage, delta, scored.groups))
        count = Count.of(measure, replace(scored, values={measure.key: np.full(len(scored.said), width)}))
        claim = count.claim(
            lower=self.coverage, delta=delta, method="the least width that the rate bound allows"
        )
        found = super().__call__(evidence, own_rows, given, budget)
        return found | {"claims": [claim.to_json(), *found["claims"]], "half_width": width}
