"""A threshold as its user must apply it: on their own score, and to the last digit."""

from dataclasses import dataclass
from typing import Any

from boundlab.models.claims.thresholds import EVERY_ROW


@dataclass(frozen=True)
class Score:
    """What a model's scores are.

    Attributes:
        column: The user's name for them.
        positive: If the model gives one score for two labels, the label that a high one stands for. The other
            label's was then taken as 1 - score, or for a margin as -score.
    """

    is_probability: bool = True
    positive: str | None = None
    column: str | None = None

    def rule(self, threshold: float, label: str) -> dict[str, float | None]:
        """Return the scores that pass a threshold for a label or, with no label, for any answer at all."""
        if threshold == EVERY_ROW:
            return {"at_least": None, "at_most": None}
        is_own = self.positive is None or self.positive.casefold() == label.casefold()
        return {
            "at_least": threshold if is_own or not label else None,
            "at_most": None if is_own else self._mirrored(threshold),
        }

    def threshold_of(self, rule: dict[str, Any] | None, stated: float) -> float:
        """Undo `rule`. With none, the `stated` threshold is on the label's own score already."""
        if not rule or rule["at_least"] is not None or rule["at_most"] is None:
            return stated
        return 1 - stated if self.is_probability else -stated

    def rule_text(self, rule: dict[str, Any], label: str, answered: float) -> str:
        """Say what the model must answer, and where, for the claims to hold."""
        tests = " or ".join(
            f"{name.replace('_', ' ')} {end!r}" for name, end in rule.items() if end is not None
        )
        if not tests:
            return f"{label!r} for every row" if label else "every row"
        kind, about = "probability" if self.is_probability else "score", self.positive or label
        score = f"its {kind} for {about!r}" if about else f"its highest {kind}"
        score = repr(self.column) if self.column else score
        if label:
            return f"{label!r} where {score} is {tests}"
        return f"only where {score} is {tests}, as in {answered:.1%} of these rows"

    def _mirrored(self, threshold: float) -> float:
        """Return the greatest score whose opposite reaches the threshold, as floating point has it."""
        if not self.is_probability:
            return -threshold
        low, high = -1.0, 2.0
        while low < (middle := (low + high) / 2) < high:
            low, high = (middle, high) if 1 - middle >= threshold else (low, middle)
        return low
