"""How a table's rows are taken to have been drawn, what that choice costs, and what a bound is then about."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from boundlab.bounds.budget import Budget

Reading = Literal["independent", "distinct", "groups", "back-test"]

_SHARES = {"independent": 0.85, "distinct": 0.05, "groups": 0.05, "back-test": 0.05}
"""Of delta. Choosing the reading looks at the table, so each one that could have been chosen is paid for."""


@dataclass(frozen=True)
class Sampling:
    """A result's reading of its rows.

    Attributes:
        source: The `guard` chose it, the `user` named it, or it was `assumed` where no other could be taken.
        column: That of the groups or the times. A back-test with none goes by the order of the file.
        why: The sign that the guard saw.
        ignored: The identifiers, in which copies may differ.
        copies: Whether a back-test counts copies once too.
        period: The first and last time that a back-test scored.
        strangers: Whether the groups are known to be new to the model.
    """

    reading: Reading = "independent"
    source: Literal["guard", "user", "assumed"] = "assumed"
    column: str | None = None
    why: str = ""
    ignored: Sequence[str] = ()
    period: Sequence[str] | None = None
    strangers: bool = True
    copies: bool = False

    @classmethod
    def in_summary(cls, summary: Mapping[str, Any]) -> Self:
        """Undo `to_json`. A summary with no `reading` has only the options that the user gave."""
        period, asked = summary.get("period"), summary.get("asked") or {}
        if "reading" in summary:
            return cls(summary["reading"], period=period, **summary["sampling"])
        if asked.get("group"):
            return cls("groups", "user", asked["group"])
        return cls("back-test", "user", asked["time"], period=period) if asked.get("time") else cls()

    def to_json(self) -> dict[str, Any]:
        """Return its part of a summary."""
        rest = asdict(self) | {"ignored": list(self.ignored)}
        return {"reading": rest.pop("reading"), "period": rest.pop("period"), "sampling": rest}

    def budget(self, confidence: float, attempt: int = 1) -> tuple[Budget, float]:
        """Return what the bounds may spend in this attempt on a table, and the confidence to state."""
        budget, stated = Budget.at(confidence).attempt(attempt)
        return budget.take(_SHARES[self.reading] if self.source == "guard" else 1), stated

    @property
    def lead(self) -> str:
        """The words that stand before "probability at least"."""
        if self.reading == "back-test":
            return f"In a back-test{self._span()}, with"
        if self.reading == "independent" and self.source == "user":
            return "If the rows are independent, as the user vouches, then with"
        if not self.strangers:
            return "If the model learnt from none of these groups, then with"
        return "With"

    @property
    def rows(self) -> str:
        """The rows that a bound is about."""
        return f"new rows{self.weighed}"

    @property
    def weighed(self) -> str:
        """What must follow any sentence about a share of rows."""
        group = "new " * self.strangers + (repr(self.column) if self.column else "group")
        return {
            "independent": "",
            "distinct": ", counting copies once",
            "groups": f", when each {group} weighs the same",
            "back-test": " in that period, counting copies once" if self.copies else " in that period",
        }[self.reading]

    def sentences(self) -> list[str]:
        """Say which reading was taken and why, and what the bounds are an average over."""
        taken = {
            "independent": "The bounds assume that these rows and new ones are drawn independently from one "
            "distribution.",
            "distinct": "Copies count once: one row of each input was kept, at random. The bounds are an "
            "average over distinct inputs, however often each occurs, and assume that those are independent.",
            "groups": f"Each value of {self.column!r} is a group of rows, which counts as one. The bounds "
            "are about a random row of a random group, so groups weigh equally, however many rows they have. "
            "They assume that groups are drawn independently from one population.",
            "back-test": f"This is a back-test: only the latest rows were scored{self._span()}. The bounds "
            "hold only if those are independent draws from that period. They promise nothing about the "
            "future, which may differ.",
        }[self.reading]
        if self.source == "guard" and self.why:
            return [
                f"The rows do not look independent: {self.why}.",
                taken,
                "If you know that the rows are independent, say so with --independent.",
            ]
        if self.source == "guard":
            return [
                taken,
                "The table shows no sign of copies, groups or an order in time, which is no proof.",
            ]
        if self.source == "user" and self.reading == "independent":
            return [taken, "The user vouches for that" + (f", though {self.why}." if self.why else ".")]
        return [taken]

    def _span(self) -> str:
        return f" from {' to '.join(self.period)}" if self.period else ""
