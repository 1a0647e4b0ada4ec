"""What the results of all classifiers have in common."""

from collections import Counter
from collections.abc import Sequence

from boundlab.models.results.result import Figure, Result

_MOST_CLASSES = 20  # in the text; certificate.json has them all
_MEMBERS = {
    "boosting": "set{} of boosted trees",
    "convolutional": "convolutional network{}",
    "dense": "dense network{}",
    "forest": "forest{}",
    "gaussians": "set{} of class Gaussians",
    "linear": "linear model{}",
    "own": "fit{} of your model",
}


class ClassifierResult(Result):
    """`certificate` is the bound on the overall error, if that was claimed."""

    certificate: float | None
    n_cert: int

    @property
    def vote(self) -> str:
        """The members that `certify` chose."""
        kinds = Counter(member["kind"] for member in self.summary["members"])
        return ", ".join(f"{n} {_MEMBERS[kind].format('s' if n > 1 else '')}" for kind, n in kinds.items())

    @property
    def model(self) -> str:
        return f"A vote of {self.vote}" if "members" in self.summary else super().model

    @property
    def assumptions(self) -> Sequence[str]:
        if any(member["kind"] == "own" for member in self.summary.get("members", [])):
            return [*super().assumptions, "Any pretrained weights must never have seen this table."]
        return super().assumptions

    @property
    def figures(self) -> Sequence[Figure]:
        summary = self.summary
        if "class_errors" not in summary:
            return []
        abstains = summary.get("answered", 1) < 1
        among = f"on the {self.n_cert:,} scored rows{self.sampling.weighed}"
        rates = [
            ("Majority-class error", summary["majority_error"], "of always answering the most common class"),
            ("Error", summary["empirical_error"], f"{among}, where it answers" if abstains else among),
        ]
        if self.sampling.reading in ("distinct", "groups") and "row_error" in summary:
            rates.append(
                ("Error per row", summary["row_error"], "with every row weighing the same; no bound")
            )
        if summary.get("n_test"):
            rates.append(
                ("Test error", summary["test_error"], f"on the {summary['n_test']:,} rows kept aside")
            )
        classes = sorted((c for c in summary["class_errors"] if c["rows"]), key=lambda c: -c["error"])
        missed = "wrong or unanswered" if abstains else "wrong"
        rates += [
            (
                f"Error on {each['label']!r}",
                each["error"],
                f"of its {each['rows']:,} rows are {missed}; no bound",
            )
            for each in classes[:_MOST_CLASSES]
        ]
        found = [Figure(name, f"{value:.2%}", remark) for name, value, remark in rates]
        if (more := len(classes) - _MOST_CLASSES) > 0:
            found.append(Figure("", "", f"certificate.json has {more:,} more classes."))
        return found
