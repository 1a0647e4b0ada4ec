"""The result of a classifier whose weights are drawn afresh for each row."""

from collections.abc import Sequence

from boundlab.bounds.promise import BY_CLASS, percent, separately
from boundlab.models.claims import About, Claim
from boundlab.models.claims.kinds import Error
from boundlab.models.results.classifier import ClassifierResult
from boundlab.models.results.result import Figure


class StochasticResult(ClassifierResult):
    """Its one claim is a PAC-Bayes certificate. A study's plain baseline has none."""

    verifier = "boundlab.models.verifying.stochastic:verify"

    @property
    def title(self) -> str:
        return f"A classifier for {self.data['target'] or self.data['name']}"

    @property
    def proved(self) -> Sequence[Claim]:
        if self.certificate is None:
            return []
        method = "Catoni" if self.summary.get("catoni") else "PAC-Bayes-kl"
        about = About(self.data["target"], self.sampling)
        evidence = {"estimate": self.empirical_error, "rows": round(self.n_cert), "method": method}
        return [
            Claim(Error(), upper=self.certificate, delta=self.delta + self.delta_mc, about=about, **evidence)
        ]

    @property
    def promise(self) -> str:
        if not self.proved:
            return "This is a plain network, which has no certificate."
        clause = self.proved[0].clause.removeprefix("it ") + BY_CLASS * self.summary.get("stratify_test", 0)
        return f"{self.opening}, this classifier {clause}."

    @property
    def sentences(self) -> Sequence[str]:
        return []

    @property
    def assumptions(self) -> Sequence[str]:
        model = f"a vote ({self.vote})" if "members" in self.summary else "a network"
        about = (
            f"The classifier is slightly random: it is {model} whose weights are drawn afresh for each row."
        )
        return [about, *super().assumptions] if self.proved else []

    @property
    def figures(self) -> Sequence[Figure]:
        if self.certificate is None:
            return []
        before = (
            "the vote before it learnt from all rows" if "members" in self.summary else "the prior's mean"
        )
        return [
            Figure("Certificate", percent(self.certificate)),
            Figure("Hold-out bound", percent(self.holdout_bound), f"for {before}"),
            *super().figures,
        ]

    @property
    def footnote(self) -> str:
        return separately(self.confidence) if self.proved else ""
