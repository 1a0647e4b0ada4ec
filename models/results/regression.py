"""A Gaussian process's fit in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from boundlab.bounds.promise import confidence_text, lower_text, upper_text
from boundlab.models.claims import Claim
from boundlab.models.results.result import Figure, Result

Summary = Mapping[str, Any]


class RegressionResult(Result):
    """A Gaussian process's fit."""

    verifier = "boundlab.models.verifying.regression:verify"

    @property
    def title(self) -> str:
        return f"A Gaussian process for {self.target}"

    @property
    def proved(self) -> Sequence[Claim]:
        return []

    @property
    def promise(self) -> str:
        return _account(self.summary)[0]

    @property
    def findings(self) -> Sequence[str]:
        return _account(self.summary)[1]

    @property
    def assumptions(self) -> Sequence[str]:
        return [_account(self.summary)[2]]

    @property
    def figures(self) -> Sequence[Figure]:
        return _errors(self.summary)

    def hints(self, folder: str, table: str) -> list[str]:
        shared = "The bundle holds the training rows, so share it only where you would share those."
        return [*super().hints(folder, table), shared]


def _account(summary: Summary) -> tuple[str, list[str], str]:
    """Say what was fitted, what is proved of it, and how its intervals did."""
    target, words = summary["target"], summary.get("kernel_words")
    fitted = (
        f"Fitted a Gaussian process for {target!r} to {summary['n_train']:,} rows, by the "
        f"{summary['method']} method."
        + f" It found {words}." * bool(words)
        + " It uses the principal components of the numbers, which are nearly copies of each other."
        * bool(summary.get("components"))
        + f" It puts the noise in {target!r} at a standard deviation of {summary['noise_std']:.3g}."
    )
    if coverage := summary.get("coverage_promised"):
        promise = (
            f"With probability at least {confidence_text(summary['confidence'])}, {target!r} lies between "
            f"lower and upper in at least {confidence_text(coverage)} of new rows."
        )
        intervals = (
            f"Each interval is the prediction +/- {summary['interval_factor']:.3g} std, as "
            f"{summary['n_calibration']:,} rows that the model never saw call for. That assumes only that "
            "these rows and new ones are drawn independently from one distribution. It holds over all new "
            "rows, not for each kind of row, nor for a forecast."
        )
        findings = [fitted, _bracket(summary)]
    else:
        promise, findings = fitted, [_bracket(summary)]
        intervals = (
            "Each prediction comes with a std, noise included. If the model is right, 95% of true values lie "
            f"within prediction +/- 1.96 std. {_tested(summary)}"
        )
    return promise, findings, intervals


def _bracket(summary: Summary) -> str:
    text = (
        f"Its log marginal likelihood lies between {lower_text(summary['lml_lower'], 2)} and "
        f"{upper_text(summary['lml_upper'], 2)} nats, on the standardised target."
    )
    if summary.get("lml_tight_steps"):
        text += (
            f" But for a chance of {summary['lml_tight_delta']:g}, it lies between "
            f"{lower_text(summary['lml_tight_lower'], 2)} and {upper_text(summary['lml_tight_upper'], 2)}."
        )
    known = {
        "lml_exact": "Its exact value is",
        "lml_estimate": "The iterative estimate, which is no bound, is",
    }
    text += "".join(
        f" {words} {summary[key]:.2f}." for key, words in known.items() if summary.get(key) is not None
    )
    return (
        f"{text} Those bounds say how well the model explains these rows, and promise nothing about new ones."
    )


def _tested(summary: Summary) -> str:
    if not summary["n_test"]:
        return (
            "No rows were kept aside to test that: --test-fraction 0.2 does, and --coverage makes it a "
            "promise."
        )
    return (
        f"Of the {summary['n_test']:,} rows kept aside, {summary['coverage']:.1%} did, in intervals that "
        f"were +/- {summary['interval_width'] / 2:.3g} on average."
    )


def _errors(summary: Summary) -> list[Figure]:
    errors = summary.get("errors") or {
        "rows": summary["n_test"],
        "model": summary["target_rmse"],
        "mean": summary["baseline_rmse"],
    }
    names = {
        "model": ("Root mean squared error", f"on {errors['rows']:,} rows that it did not learn from"),
        "boosting": ("  of boosted trees", "scikit-learn's, at their defaults"),
        "mean": ("  of the mean", "for always answering the mean"),
    }
    return [
        Figure(name, format(errors[key], ".3g" if errors[key] < 999 else ",.0f"), remark)
        for key, (name, remark) in names.items()
        if errors.get(key) is not None
    ]
