"""One proved statement. It words itself for the command, the report, the notebook and the dashboard."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from boundlab.models.claims.measure import Measure, Side, Terms
from boundlab.models.guard.sampling import Sampling

OWN_RATIOS = "mean of each group's own rate"
"""The method of grouped claims that name none. It does not bound a rate of rows."""


@dataclass(frozen=True)
class About:
    """What all claims of one result are about. `answered` is a share, for a model that abstains."""

    target: str | None = None
    sampling: Sampling = field(default_factory=Sampling)
    answered: float | None = None

    @property
    def rows(self) -> str:
        """The rows that the model is judged on."""
        if self.answered is None:
            return "new rows"
        return f"the rows that it answers (about {self.answered:.0%} of all)"


@dataclass(frozen=True)
class Claim:
    """A measure lies between `lower` and `upper`, in the user's units. A side that is None is not claimed.

    Attributes:
        delta: The chance of being wrong that it was allowed.
        by, value: Its subgroup. A `gap` is the greatest difference between all values of `by`.
        rows, groups: How many it rests on.
        events: The errors or hits among those rows, for a measure that counts them.
    """

    measure: Measure
    lower: float | None = None
    upper: float | None = None
    delta: float = 0.0
    method: str = ""
    estimate: float | None = None
    rows: int = 0
    groups: int | None = None
    events: int | None = None
    by: str | None = None
    value: str | None = None
    gap: bool = False
    about: About = field(default_factory=About)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], terms: Terms, about: About) -> Self:
        """Undo `to_json`."""
        measure = Measure.parse(stored["claim"], terms)
        given: dict[str, Any] = {"method": OWN_RATIOS if "groups" in stored else "Clopper-Pearson"}
        given |= {measure.sides[0]: stored["bound"], **stored}
        names = {each.name for each in fields(cls)}
        return cls(measure, about=about, **{name: value for name, value in given.items() if name in names})

    def to_json(self) -> dict[str, Any]:
        """Return its entry in a summary."""
        own = {name: value for name, value in vars(self).items() if name not in ("measure", "about")}
        usual = {name: value for name, value in own.items() if value or name not in ("groups", "gap")}
        return {"claim": self.measure.text, "bound": self.bound, **usual}

    @property
    def bound(self) -> float | None:
        """Its bound, if it has one that matters most."""
        sides = ("upper",) if self.gap else self.measure.sides
        return self.side(sides[0]) if len(sides) == 1 else None

    def side(self, side: Side) -> float | None:
        """Return the lower or the upper bound."""
        return self.lower if side == "lower" else self.upper

    @property
    def span(self) -> tuple[float, float]:
        """The values that it could have had."""
        low, high = self.measure.span()
        return (0, high - low) if self.gap else (low, high)

    @property
    def proved(self) -> tuple[float, float]:
        """The values that it leaves open."""
        low, high = self.span
        return low if self.lower is None else self.lower, high if self.upper is None else self.upper

    @property
    def title(self) -> str:
        """What it measures."""
        return self._filled(self.measure.title)

    @property
    def scope(self) -> str:
        """The rows that it is about."""
        if self.by is None:
            return "all rows"
        return f"gap between the values of {self.by}" if self.gap else f"{self.by} is {self.value!r}"

    @property
    def name(self) -> str:
        """Its title, with its subgroup if it has one."""
        if self.by is None:
            return self.title
        return f"{self.title}, {self.scope}" if self.gap else f"{self.title} where {self.scope}"

    @property
    def unit(self) -> str:
        """% for a share, points for a difference of shares, or nothing for the user's own units."""
        if not self.measure.is_share:
            return ""
        return "points" if self.gap else "%"

    @property
    def heading(self) -> str:
        """What it has in common with the claims that share its axis in a picture."""
        title = f"{self.title}: gaps" if self.gap else self.title
        if self.unit == "points":
            title += ", in percentage points"
        elif self.measure.target == "quantity" and not self.unit:
            title += f", in the units of {self.about.target!r}"
        return title + self.conditions

    @property
    def conditions(self) -> str:
        """What must follow its title, wherever that stands for its sentence."""
        abstains = self.about.answered is not None and "{rows}" in self.measure.wording
        return (f", on {self.about.rows}" if abstains else "") + self._terms

    @property
    def _terms(self) -> str:
        return self.about.sampling.weighed + self.measure.conditions()

    @property
    def label(self) -> str:
        """What tells it from those claims."""
        return "overall" if self.by is None else self.scope

    @property
    def bound_text(self) -> str:
        """Such as "at most 5.12%", rounded to the safe side."""
        lower = self.lower is not None and self.measure.show(self.lower, "lower")
        upper = self.upper is not None and self.measure.show(self.upper, "upper")
        if lower and upper:
            return self._in_unit(f"between {lower} and {upper}")
        return self._in_unit(f"at least {lower}" if lower else f"at most {upper}")

    @property
    def estimate_text(self) -> str:
        """What was measured, if that is known."""
        return "" if self.estimate is None else self._in_unit(self.measure.show(self.estimate))

    @property
    def basis(self) -> str:
        """How much it rests on. With groups, a count of rows would not give the estimate."""
        if self.groups is not None:
            return f"over {self.groups:,} groups, of {self.rows:,} rows"
        return f"on {self.rows:,} rows" if self.events is None else f"{self.events:,} of {self.rows:,} rows"

    @property
    def evidence_text(self) -> str:
        """What was measured, and on how much."""
        if self.estimate is None:
            return self.basis if self.rows else "no rows"
        return f"measured {self.estimate_text}, {self.basis}"

    @property
    def clause(self) -> str:
        """The claim with all of its conditions, to follow the confidence."""
        if self.method == OWN_RATIOS:
            return f"each group's own rate, for {self.name}, is {self.bound_text} on average over new groups"
        if self.gap:
            points = self.bound_text.replace(" points", " percentage points")
            return f"{self.title} differs by {points} between any two values of {self.by}{self.conditions}"
        text = self._filled(self.measure.wording) + self._terms
        return text if self.by is None else f"where {self.scope}, {text}"

    @property
    def statement(self) -> str:
        """The clause as a sentence."""
        return f"{self.clause[0].upper()}{self.clause[1:]}."

    @property
    def sentence(self) -> str:
        """The claim as a line of its own."""
        return self.statement if self.rows else f"{self.statement[:-1]}: no rows were there to show more."

    def _in_unit(self, text: str) -> str:
        return f"{text.replace('%', '')} points" if self.unit == "points" else text

    def _filled(self, template: str) -> str:
        argument, target = self.measure.argument, self.about.target
        words = {"bound": self.bound_text, "rows": self.about.rows, "number": argument}
        return template.format(
            argument=repr(argument), target=repr(target) if target else "the label", **words
        )
