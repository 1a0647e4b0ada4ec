"""From a run's evidence to its bounds, in numbers and in words."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_FLOOR, Decimal

from bounds import Certificate, holdout_bound
from bounds.certificate import round_up
from study.families import Choices, Metrics
from study.families.pnn.settings import PNNSettings


def restate(metrics: Mapping[str, float], choices: Choices) -> Metrics:
    """Work out the bounds that stay true however one picks among the choices."""
    n_cert = round(metrics["n_cert"])
    single = Certificate(
        errors=round(metrics["errors"]),
        draws=round(metrics["draws"]),
        n_cert=n_cert,
        kl=metrics["kl"],
        delta=metrics["delta"],
        delta_mc=metrics["delta_mc"],
    )
    # The baselines need no Monte Carlo step, so they may spend both deltas on the rows.
    baseline_delta = (single.delta + single.delta_mc) / choices.priors
    return {
        "certificate": float(replace(single, priors_tried=choices.priors, runs_tried=choices.runs)),
        "certificate_single": float(single),
        "confidence": min(single.confidence, choices.confidence),
        "empirical_error": single.empirical_error,
        "holdout_bound": holdout_bound(round(metrics["holdout_errors"]), n_cert, baseline_delta),
        "majority_bound": holdout_bound(round(metrics["majority_error"] * n_cert), n_cert, baseline_delta),
        "priors_tried": choices.priors,
        "runs_tried": choices.runs,
    }


def describe(settings: PNNSettings, metrics: Mapping[str, float]) -> str:
    """Say what the certificate promises, and how it compares."""
    left = 1 - Decimal(repr(settings.delta)) - Decimal(repr(settings.delta_mc))
    left = min(left, Decimal(f"{metrics['confidence']:.15f}"))  # lower where other runs have larger deltas
    confidence = (100 * left).quantize(Decimal("0.0001"), ROUND_FLOOR).normalize()
    lines = [
        f"With probability at least {confidence:f}%, this stochastic classifier errs on at most "
        f"{_percent(metrics['certificate'])} of new rows from the same distribution.",
        f"That pays for choosing among {metrics['priors_tried']:,.0f} priors and "
        f"{metrics['runs_tried']:,.0f} runs. Had this run been named beforehand, it would be "
        f"{_percent(metrics['certificate_single'])}.",
        f"Hold-out bound of the prior's mean: {_percent(metrics['holdout_bound'])}. "
        f"Majority-class error: {metrics['majority_error']:.2%}."
        + (f" Test error: {metrics['test_error']:.2%}." if "test_error" in metrics else ""),
    ]
    if metrics["certificate"] >= metrics["majority_error"]:
        lines.append("The certificate is no better than always answering the most common class.")
    return "\n".join(lines)


def _percent(bound: float) -> str:
    return f"{round_up(bound):.2%}"
