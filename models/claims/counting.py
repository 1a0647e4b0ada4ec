"""One rate on one slice of the rows: its count, and its bound."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boundlab.bounds.rates import complement, groups_bound, rows_bound
from boundlab.models.claims.evidence import NO_ANSWER, Codes, Floats, Population
from boundlab.models.claims.options import Claim


@dataclass(frozen=True)
class Count:
    """The `mistakes` among the `rows` that a claim is about, and the rate in each of their groups."""

    claim: Claim
    rows: int
    mistakes: int
    rates: Floats | None = None

    @classmethod
    def of(
        cls, claim: Claim, population: Population, predicted: Codes, among: NDArray[np.bool_] | bool = True
    ) -> Self:
        """Count it. An error is about the rows that get an answer, and recall counts the others as missed."""
        truth = population.truth
        about = {
            "error": predicted != NO_ANSWER,
            "recall": truth == claim.label,
            "precision": predicted == claim.label,
        }
        chosen = about[claim.kind] & among
        wrong, rates = (predicted != truth)[chosen], None
        if population.groups is not None:
            sizes, sums = (np.bincount(population.groups[chosen], weights) for weights in (None, wrong))
            rates = sums[sizes > 0] / sizes[sizes > 0]
        return cls(claim, len(wrong), int(wrong.sum()), rates)

    @property
    def units(self) -> int:
        """How many independent things were counted."""
        return self.rows if self.rates is None else len(self.rates)

    @property
    def rate(self) -> float:
        """The rate of mistakes, with groups weighing equally."""
        return (
            self.mistakes / max(1, self.rows)
            if self.rates is None or not self.rows
            else float(self.rates.mean())
        )

    def upper(self, delta: float) -> float:
        """Bound the rate of mistakes from above."""
        if self.rates is None:
            return rows_bound(self.mistakes, self.rows, delta)
        return groups_bound(self.rates.tolist(), delta)

    def lower(self, delta: float) -> float:
        """Bound it from below."""
        opposite = Count(
            self.claim, self.rows, self.rows - self.mistakes, None if self.rates is None else 1 - self.rates
        )
        return complement(opposite.upper(delta))

    def as_json(self, delta: float, upper: float | None = None) -> dict[str, Any]:
        """Return it in the claim's own direction.

        `upper` is a bound on the mistakes that was found otherwise.
        """
        upper, error = self.upper(delta) if upper is None else upper, self.claim.kind == "error"
        return {
            "rows": self.rows,
            **({} if self.rates is None else {"groups": self.units}),
            "events": self.mistakes if error else self.rows - self.mistakes,
            "estimate": (self.rate if error else 1 - self.rate) if self.rows else None,
            "bound": upper if error else complement(upper),
            "delta": delta,
        }
