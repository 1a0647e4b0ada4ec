"""A Gaussian process's fit in plain words."""

from collections.abc import Mapping
from typing import Any

from bounds.promise import lower_text, upper_text
from study.reports.accounts.account import Account


def account(summary: Mapping[str, Any]) -> Account:
    """Say what was fitted, what is proved of it, and how its intervals did."""
    known = {
        "lml_exact": "Its exact value is",
        "lml_estimate": "The iterative estimate, which is no bound, is",
    }
    paragraphs = [
        f"Fitted a Gaussian process for {summary['target']!r} to {summary['n_train']:,} rows, by the "
        f"{summary['method']} method. It puts the noise in {summary['target']!r} at a standard deviation of "
        f"{summary['noise_std']:.3g}.",
        f"Its log marginal likelihood lies between {lower_text(summary['lml_lower'], 2)} and "
        f"{upper_text(summary['lml_upper'], 2)} nats, on the standardised target."
        + "".join(f" {words} {summary[key]:.2f}." for key, words in known.items() if summary[key] is not None)
        + " Those bounds say how well the model explains these rows, and promise nothing about new ones.",
        "Each prediction comes with a std, noise included. If the model is right, 95% of true values lie "
        "within prediction +/- 1.96 std. " + _tested(summary),
    ]
    return Account(
        f"A Gaussian process for {summary['target']}",
        paragraphs[0],
        findings=paragraphs[1:],
        warnings=summary.get("warnings", []),
    )


def _tested(summary: Mapping[str, Any]) -> str:
    if not summary["n_test"]:
        return "No rows were kept aside to test that: --test-fraction 0.2 does."
    return (
        f"Of the {summary['n_test']:,} rows kept aside, {summary['coverage']:.1%} did, in intervals that "
        f"were +/- {summary['interval_width'] / 2:.3g} on average. The root mean squared error there is "
        f"{summary['target_rmse']:.3g}, against {summary['baseline_rmse']:.3g} for always answering the mean."
    )
