"""The difference between two models in one measure, on the same rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from boundlab.bounds.budget import Budget
from boundlab.models.claims.claim import Claim
from boundlab.models.claims.counting import Count


@dataclass(frozen=True)
class Difference(Claim):
    """Its bounds are on the `second` model's value minus the `first`'s."""

    first: str = ""
    second: str = ""

    @classmethod
    def between(cls, counts: Iterable[Count], budget: Budget, **names: Any) -> "Difference":
        """Bound it from both sides."""
        first, second = counts
        measure, delta, (low, high) = first.measure, budget.delta, first.measure.span()
        if measure.is_paired:  # Each unit has one weight for both, so its difference is one number.
            both = Count(
                measure, first.scored, ((first.b + second.a - first.a) / 2).clip(0, first.b), first.b
            )
            part = budget.each(2).delta
            lower, upper = (2 * both.bound(side, part) - low - high for side in ("lower", "upper"))
        else:
            part = budget.each(4).delta
            lower = second.bound("lower", part) - first.bound("upper", part)
            upper = second.bound("upper", part) - first.bound("lower", part)
        rounding = 4 * math.ulp(max(abs(low), abs(high)))
        estimate = (
            None if first.estimate is None or second.estimate is None else second.estimate - first.estimate
        )
        counted = first.claim()
        return cls(
            measure,
            max(low - high, lower - rounding),
            min(high - low, upper + rounding),
            delta,
            "Gaffke, paired" if measure.is_paired else "two bounds apart",
            estimate,
            counted.rows if measure.is_paired else len(first.scored.truth),
            counted.groups,
            **names,
        )

    @property
    def bound(self) -> None:
        """Both of its bounds matter."""
        return None

    @property
    def span(self) -> tuple[float, float]:
        low, high = self.measure.span()
        return low - high, high - low

    @property
    def name(self) -> str:
        return f"{super().name}: {self.second} minus {self.first}"

    @property
    def unit(self) -> str:
        return "points" if self.measure.is_share else ""

    @property
    def label(self) -> str:
        return f"{self.second} minus {self.first}" + ("" if self.by is None else f", {self.scope}")

    @property
    def order(self) -> tuple[str, str] | None:
        """The model that is shown to be ahead, and the other. A plain mean counts higher as ahead."""
        lower, upper = self.proved
        if lower <= 0 <= upper:
            return None
        second_is_ahead = (lower > 0) == ("lower" in self.measure.sides)
        return (self.second, self.first) if second_is_ahead else (self.first, self.second)

    @property
    def clause(self) -> str:
        (lower, upper), measure = self.proved, self.measure
        title = self.title
        if not (title[1].isupper() or title[1].isdigit()):
            title = title[0].lower() + title[1:]

        def between(low: float, high: float) -> str:
            ends = f"between {measure.show(low, 'lower')} and {measure.show(high, 'upper')}"
            return ends.replace("%", "") + " percentage points" if measure.is_share else ends

        if self.order is None:
            text = (
                f"the rows cannot tell {self.first!r} from {self.second!r}: the {title} of the second minus "
                f"that of the first is {between(lower, upper)}"
            )
        else:
            ahead, behind = self.order
            verdict = "is better than" if len(measure.sides) == 1 else "scores higher than"
            way, sizes = "higher" if "lower" in measure.sides else "lower", sorted([abs(lower), abs(upper)])
            text = f"{ahead!r} {verdict} {behind!r}: its {title} is {way} by {between(*sizes)}"
        text += self.conditions
        return text if self.by is None else f"where {self.scope}, {text}"
