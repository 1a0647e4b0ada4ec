"""Intervals around a predicted quantity, whose width is set so that they cover a share of new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boundlab.bounds.budget import Budget
from boundlab.bounds.coverage import least_score, rounded_up
from boundlab.bounds.rates import least_rows
from boundlab.models.claims.claim import Claim
from boundlab.models.claims.counting import Count
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.kinds import Coverage
from boundlab.models.claims.measure import Codes, Floats, Scored
from boundlab.models.claims.thresholds import Choice


@dataclass(frozen=True)
class Covering:
    """The promise that a share `coverage` of new rows miss by no more than a width, but for `delta`."""

    coverage: float
    delta: float

    @classmethod
    def paid(cls, coverage: float, budget: Budget, *, beside_claims: bool = True) -> "Covering":
        """Take its delta from the budget, and leave half to any claims."""
        return cls(coverage, budget.take(0.5 if beside_claims else 1).delta)

    @property
    def units_needed(self) -> int:
        """The fewest held-out rows or groups that can keep it."""
        return least_rows((1 - self.coverage) * (1 - 1e-9), self.delta)

    def width(self, misses: Floats, groups: Codes | None) -> float:
        """Return the least width that keeps it, given how far each held-out row misses."""
        return rounded_up(least_score(misses, self.coverage, self.delta, groups))

    def claim(self, width: float, misses: Floats | None, groups: Codes | None) -> Claim:
        """State it, with the count of held-out rows within that width if their misses are at hand."""
        measure, method = Coverage(), "the least width that the rate bound allows"
        if misses is None:
            return Claim(measure, lower=self.coverage, delta=self.delta, method=method)
        widths, sizes = np.full(len(misses), width), None if groups is None else np.bincount(groups)
        scored = Scored(misses, np.zeros_like(misses), {measure.key: widths}, groups, sizes)
        return Count.of(measure, scored).claim(lower=self.coverage, delta=self.delta, method=method)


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
        covering, scored = Covering.paid(self.coverage, budget), evidence.scored(None)
        width = covering.width(misses := abs(scored.said - scored.truth), scored.groups)
        claim = covering.claim(width, misses, scored.groups)
        found = super().__call__(evidence, own_rows, given, budget)
        return found | {"claims": [claim.to_json(), *found["claims"]], "half_width": width}
