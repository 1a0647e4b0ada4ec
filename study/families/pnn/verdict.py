"""From a run's evidence to its bounds, in numbers and in words."""

from collections.abc import Mapping

from boundlab.bounds.promise import majority_warning, percent, promise, separately
from boundlab.bounds.rivals import all_bounds, evidence_of
from study.families import Choices
from study.families.pnn.settings import PNNSettings
from study.families.stages import Metrics


def restate(metrics: Mapping[str, float], choices: Choices) -> Metrics:
    """Work out the bounds that stay true however one picks among the choices."""
    evidence = evidence_of({**metrics, "priors_tried": choices.priors, "runs_tried": choices.runs})
    return all_bounds(evidence, metrics["holdout_errors"], metrics["majority_error"]) | {
        "confidence": min(evidence.confidence, choices.confidence),
        "priors_tried": choices.priors,
        "runs_tried": choices.runs,
    }


def describe(settings: PNNSettings, metrics: Mapping[str, float]) -> str:
    """Say what the certificate promises, and how it compares."""
    own = 1 - (settings.delta + settings.delta_mc)
    confidence = min(own, metrics["confidence"])  # lower where other runs have larger deltas
    lines = [
        promise(metrics["certificate"], confidence),
        f"That pays for choosing among {metrics['priors_tried']:,.0f} priors and "
        f"{metrics['runs_tried']:,.0f} runs. Had this run been named beforehand, it would be "
        f"{percent(metrics['certificate_single'])}.",
        f"Hold-out bound of the prior's mean: {percent(metrics['holdout_bound'])}. "
        f"Majority-class error: {metrics['majority_error']:.2%}."
        + (f" Test error: {metrics['test_error']:.2%}." if "test_error" in metrics else ""),
        separately(confidence),
    ]
    return "\n".join(lines + majority_warning(metrics))
