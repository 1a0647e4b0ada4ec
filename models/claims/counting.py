"""One measure on one slice of the rows: its count, and its bounds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from boundlab.bounds.rates import complement, is_binary, rate_bound, rate_is_at_most
from boundlab.models.claims.claim import Claim
from boundlab.models.claims.evidence import Evidence
from boundlab.models.claims.measure import Codes, Floats, Measure, Scored, Side
from boundlab.models.claims.options import Requirement
from boundlab.models.errors import column_called
from boundlab.models.tabular.columns import label_codes

_MOST_TIMES = 10_000


@dataclass(frozen=True, eq=False)
class Count:
    """`a` and `b` are those of the independent units that have any weight in the claim."""

    measure: Measure
    scored: Scored
    a: Floats
    b: Floats

    @classmethod
    def of(cls, measure: Measure, scored: Scored) -> Self:
        """Count it."""
        a, b = measure.units(scored)
        return cls(measure, scored, a[kept := b > 0], b[kept])

    @property
    def estimate(self) -> float | None:
        """Its value on these rows."""
        return self.in_units(self.measure.estimate(self.scored, self.a, self.b)) if len(self.b) else None

    def mistakes(self, side: Side) -> Floats:
        """Return what must be rare for a bound on that side to be good."""
        return self.a if side == "upper" else self.b - self.a

    def bound(self, side: Side, delta: float) -> float:
        """Bound it from one side."""
        return self.bound_from(side, rate_bound(self.mistakes(side), self.b, delta))

    def bound_from(self, side: Side, mistakes: float) -> float:
        """Turn a bound on the rate of `mistakes` into one in the user's units."""
        low, high = self.measure.span()
        found = self.in_units(mistakes if side == "upper" else complement(mistakes))
        rounding = 0 if (low, high) == (0, 1) else 4 * math.ulp(max(abs(low), abs(high)))
        return min(high, found + rounding) if side == "upper" else max(low, found - rounding)

    def in_units(self, ratio: float) -> float:
        """Return what a ratio stands for."""
        low, high = self.measure.span()
        return low + (high - low) * ratio

    def shows(self, requirement: Requirement, delta: float, times: float = 1) -> bool:
        """Say whether its bound reaches the level, or would with so many `times` the units."""
        return rate_is_at_most(self.mistakes(requirement.side), self.b, requirement.mistakes, delta, times)

    def times_needed(self, requirement: Requirement, delta: float) -> float | None:
        """Forecast how many times as many units like these would show a requirement, if any number would."""
        low, high = 1.0, float(_MOST_TIMES)
        if not self.shows(requirement, delta, high):
            return None
        while high > 1.02 * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if self.shows(requirement, delta, middle) else (middle, high)
        return high

    def claim(self, **found: Any) -> Claim:
        """Return the claim with these bounds, and all that it rests on."""
        rows = len(self.scored.truth)
        a, b = (np.broadcast_to(np.asarray(each, float), rows) for each in self.measure.shares(self.scored))
        counted = self.measure.is_share and self.measure.reads != "score" and is_binary(a, b)
        groups = self.scored.groups
        evidence: dict[str, Any] = {
            "method": "Clopper-Pearson" if is_binary(self.a, self.b) else "Gaffke",
            "estimate": self.estimate,
            "rows": int(np.count_nonzero(b)),
            "groups": None if groups is None else int(np.count_nonzero(np.bincount(groups[b > 0]))),
            "events": int(a.sum()) if counted else None,
        }
        return Claim(self.measure, **evidence | found)


def counted_again(
    claims: Sequence[Claim],
    measures: Mapping[str, Measure],
    evidence: Evidence,
    threshold: float | None = None,
) -> Iterator[tuple[Claim, Count]]:
    """Yield each claim whose subgroup the evidence has, with its count there."""
    scored, population = evidence.scored(threshold), evidence.population
    slices: dict[tuple[str, str | None], Codes] = {}
    for name in dict.fromkeys(claim.by for claim in claims if claim.by and not claim.gap):
        # Another file may spell a column or a value otherwise: AGE, 1.0 or 01.
        if (column := column_called(name, population.subgroups)) is None:
            continue
        values = list(dict.fromkeys(claim.value for claim in claims if claim.by == name and not claim.gap))
        places = label_codes(pd.Series(population.subgroups[column]), values)
        members = places[population.members[column]]
        slices |= {(name, values[p]): np.flatnonzero(members == p) for p in np.unique(places[places >= 0])}
    for claim in claims:
        if claim.by is None:
            yield claim, Count.of(measures[claim.measure.text], scored)
        elif (rows := slices.get((claim.by, claim.value))) is not None:
            yield claim, Count.of(measures[claim.measure.text], scored.take(rows))
