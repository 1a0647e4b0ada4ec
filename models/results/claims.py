"""The result of a fixed classifier, or of an audit of any model."""

from collections.abc import Mapping, Sequence
from typing import Any

from boundlab.bounds.promise import confidence_text
from boundlab.models.bundle import Bundle
from boundlab.models.claims import About, Claim
from boundlab.models.claims.claim import OWN_RATIOS
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.claims.rule import Score
from boundlab.models.claims.thresholds import EVERY_ROW, Choice
from boundlab.models.results.charts import Verdict
from boundlab.models.results.classifier import ClassifierResult

_MODELS = {
    "bundle": "the bundle {!r}",
    "class": "{}",
    "prediction": "the model behind {!r}",
    "score": "the model behind {!r}",
}
"""What to call a model that has no name, by the source of its answers."""


class ClaimsResult(ClassifierResult):
    """Claims that all hold together.

    Where a bundle's grouped claims name no method, they are `restated` from its evidence: the method that
    they were stored with does not bound what their sentences say.
    """

    verifier = "boundlab.models.verifying.claims:verify"

    claims: list[dict[str, Any]]
    threshold: float | None
    requirement: dict[str, Any] | None

    def __init__(
        self, summary: dict[str, Any], data: Mapping[str, Any], bundle: Bundle | None = None
    ) -> None:
        super().__init__(summary, data, bundle)
        self.restated: Sequence[Claim] = []
        if bundle and any(claim.method == OWN_RATIOS for claim in self.proved):
            self.restated, picked = self.proved, Choice(self.threshold, candidates=self.candidates)
            found = self.judge(self.evidence, given=picked)
            self.summary = summary | found | {"threshold": self.threshold, "warnings": summary["warnings"]}

    @property
    def judge(self) -> Judge:
        """What made its claims, and can make them again."""
        source = self.summary.get("source", {})
        score = self.summary.get("score", {"positive": source.get("positive"), "column": source.get("score")})
        return Judge(self.options, self.data.get("labels"), self.sampling, Score(**score))

    @property
    def is_audit(self) -> bool:
        """Whether the model was learnt elsewhere."""
        return self.summary["predictor"] == "audit"

    @property
    def model(self) -> str:
        source = self.summary.get("source", {})
        return super().model or next(
            (text.format(source[k]) for k, text in _MODELS.items() if k in source), ""
        )

    @property
    def origin(self) -> str:
        """How a model that was learnt here came about."""
        return f"It is a vote of {self.vote}, chosen among {self.trials} trials"

    @property
    def title(self) -> str:
        subject = f"An audit of {self.model or 'a model'}" if self.is_audit else "A classifier"
        return f"{subject} for {self.target}" if self.target else subject

    @property
    def proved(self) -> Sequence[Claim]:
        answered, requirement = self.summary.get("answered", 1), self.options.requirement(None)
        abstains = (
            requirement and not requirement.measure.argument and self.threshold not in (None, EVERY_ROW)
        )
        about = About(self.target, self.sampling, answered if abstains or answered < 1 else None)
        return [Claim.from_json(each, self.options.terms(None), about) for each in self.claims]

    @property
    def proviso(self) -> str:
        if (requirement := self.options.requirement(self.data.get("labels"))) is None:
            return ""
        if self.threshold is None:
            return "The model keeps its usual answers."
        score, label = self.judge.score, requirement.measure.argument
        rule = self.summary.get("rule") or score.rule(self.threshold, label)
        rule_text = score.rule_text(rule, label, self.answered)
        if self.is_audit and not self.summary.get("served"):
            return f"The claims hold only if you make the model answer {rule_text}."
        return f"The model {'in the new bundle ' if self.is_audit else ''}answers {rule_text}."

    @property
    def verdicts(self) -> Sequence[Sequence[Verdict]]:
        broken = {
            each.name: [Verdict(f"Contradicts the bundle, which said {each.bound_text}", "bad", each.bound)]
            for each in self._broken()
        }
        return [
            [*broken[claim.name], *(each for each in own if each.state != "plain")]
            if claim.name in broken
            else own
            for claim, own in zip(self.proved, super().verdicts, strict=True)
        ]

    @property
    def alarms(self) -> Sequence[str]:
        found = [self._comparison()] if self.summary.get("contradicted") else []
        return [*found, *super().alarms]

    @property
    def findings(self) -> Sequence[str]:
        found = [" ".join(limit.sentence for limit in self.limits if limit.met)]
        if self.summary.get("bundle_claims") and not self.summary["contradicted"]:
            found.append(self._comparison())
        if self.restated:
            found.append(
                "These claims are restated: the method that they were stored with was wrong for groups."
            )
        return list(filter(None, found))

    @property
    def assumptions(self) -> Sequence[str]:
        rows, groups = self.n_cert, self.summary["n_groups"]
        scored = f"{rows:,} rows" + (f" in {groups:,} groups" if groups else "")
        if self.is_audit:
            found = [
                f"The claims assume that the model has not seen these {scored}: that nothing learnt from "
                "them, and that they chose neither the model nor the claims."
            ]
        else:
            found = [
                f"The model is fixed: the same row always gets the same answer. {self.origin}, "
                f"and was scored on {scored} that it did not learn from."
            ]
        counted = self.summary.get("n_counted", rows)
        if self.summary.get("own_rows"):
            found.append(
                f"{rows - counted:,} of the rows picked the threshold, and the other claims count the rest."
            )
        elif counted < rows:
            found.append(
                "One row's score is the threshold, so the claims that are not required leave it out."
            )
        return [*found, *super().assumptions]

    def hints(self, folder: str, table: str) -> list[str]:
        found = super().hints(folder, table)
        return found[1:] if self.bundle and self.bundle.kind == "audit" else found

    def _broken(self) -> list[Claim]:
        """Return those of an audited bundle's own claims that the rows contradict."""
        terms = ClaimOptions(**self.summary.get("bundle_asked", {})).terms(None)
        earlier = self.summary.get("bundle_claims") or []
        return [Claim.from_json(each, terms, About()) for each in earlier if each["contradicted"]]

    def _comparison(self) -> str:
        chance = (
            f"This check has its own {confidence_text(self.confidence)} chance of raising no false alarm."
        )
        if not self.summary["contradicted"]:
            claims = f"all {len(self.bundle_claims)} of the bundle's claims that they bear on"
            return f"These rows are in line with {claims}. {chance}"
        broken = [
            f"{claim.name} is {claim.estimate_text} here, and was to be {claim.bound_text}"
            for claim in self._broken()
        ]
        return f"These rows contradict the bundle's claims: {'; '.join(broken)}. {chance}"
