"""What became of a result's requirements and checks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from boundlab.models.claims import Claim
from boundlab.models.results.charts import Verdict


class Limit(NamedTuple):
    """A requirement or a check, as the summary `states` it, and its claim, which has a `place` among all."""

    noun: str
    states: Mapping[str, Any]
    place: int
    claim: Claim

    @staticmethod
    def all_in(summary: Mapping[str, Any], claims: Sequence[Claim]) -> list["Limit"]:
        """Return the requirements, and then the checks."""
        required = (whole := summary.get("requirement")) and whole.get("parts", [whole])
        overall = [(place, claim) for place, claim in enumerate(claims) if claim.by is None]
        return [
            Limit(noun, each, *next(at for at in overall if each.get("claim") in (None, at[1].measure.text)))
            for noun, stated in (("requirement", required or []), ("check", summary.get("checks", [])))
            for each in stated
        ]

    @property
    def met(self) -> bool:
        """Whether it is shown."""
        return self.states["met"]

    @property
    def verdict(self) -> Verdict:
        """That, as a mark beside its claim."""
        verb, state = ("Met", "good") if self.met else ("Not shown", "bad")
        return Verdict(f"{verb}: {self.states['text']}", state, self.states.get("level"))

    @property
    def sentence(self) -> str:
        """That, and what would help if it is not."""
        start, claim = f"The {self.noun} {self.states['text']}", self.claim
        if self.met:
            return f"{start} is met."
        if more := self.states["more_rows"]:
            advice = f"The rows are too few: it would take about {more:,} more like these."
        elif self.states.get("against"):
            advice = f"The rows speak against it ({claim.evidence_text}), so more of them would hardly help."
        else:
            advice = "Nothing in these rows suggests that more of them would help."
        return f"{start} cannot be shown. The nearest that can is {claim.bound_text}. {advice}"
