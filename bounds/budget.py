"""Delta, the chance that a statement is wrong. Nothing else divides it."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Self

_ROUNDING = 1 - Fraction(1, 10**12)  # keeps the floating-point sum of equal parts below the whole


class Budget:
    """A chance of being wrong, from which bounds take their shares. It cannot be overspent.

    >>> budget = Budget.at(0.965)
    >>> budget.take(0.2).delta, budget.delta
    (0.007, 0.028)
    """

    def __init__(self, delta: float | Fraction) -> None:
        self._whole = self._left = _exact(delta)
        if not 0 < self._whole < 1:
            raise ValueError(f"delta must be between 0 and 1, not {delta}")

    @classmethod
    def at(cls, confidence: float) -> Self:
        """Return the budget of statements that all hold together with this probability."""
        return cls(1 - _exact(confidence))

    @property
    def delta(self) -> float:
        """What is left."""
        return float(self._left)

    def take(self, share: float) -> "Budget":
        """Spend a share of the whole, and return it as a budget of its own."""
        return self._spend(self._whole * _exact(share))

    def each(self, count: int) -> "Budget":
        """Spend what is left on `count` bounds, or on the choice among as many, and return one's part."""
        part = self._spend(left := self._left)
        return part if count == 1 else Budget(left / count * _ROUNDING)

    def parts(self, count: int) -> list["Budget"]:
        """Spend what is left on `count` equal budgets."""
        delta = self.each(count).delta
        return [Budget(delta) for _ in range(count)]

    def attempt(self, number: int) -> tuple["Budget", float]:
        """Return the part of one of many attempts on a table, and the confidence that it may state.

        The first cannot know of the others, and takes it all. The later ones share as much again.
        """
        self._spend(whole := self._left)
        if number == 1:
            return Budget(whole), float(1 - whole)
        return Budget(whole / (number * (number - 1))), float(max(Fraction(0), 1 - 2 * whole))

    @staticmethod
    def together(deltas: Iterable[float]) -> float:
        """Return the confidence with which bounds that were paid for apart all hold."""
        return max(0.0, 1 - math.fsum(deltas))

    def _spend(self, amount: Fraction) -> "Budget":
        if not 0 < amount <= self._left:
            raise ValueError(f"cannot spend {float(amount):g} of a budget that has {self.delta:g} left")
        self._left -= amount
        return Budget(amount)


def _exact(number: float | Fraction) -> Fraction:
    """Read a float as it is written: 0.965 is not 0.96499999999999997."""
    return number if isinstance(number, Fraction) else Fraction(repr(float(number)))
