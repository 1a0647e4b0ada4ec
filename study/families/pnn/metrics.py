"""The results of a PNN run: their plain names, and the bounds and sentences that follow from its evidence."""

from collections.abc import Mapping

from boundlab.bounds.promise import majority_warning, percent, separately
from boundlab.bounds.rivals import all_bounds, evidence_of
from study.families import Choices, Metric
from study.families.pnn.settings import PNNSettings
from study.families.stages import Metrics

TEST_ERROR = Metric("test_error", role="tests", headline=True, places=4, rate=True)
METRICS = (
    Metric("certificate", role="ranks", headline=True, bound="upper", rate=True),
    Metric("certificate_single", "Single-run certificate", "compares", bound="upper", rate=True),
    TEST_ERROR,
    Metric("holdout_bound", "Hold-out bound", "compares", headline=True, bound="upper", rate=True),
    Metric("majority_error", "Majority-class error", headline=True, places=4, rate=True),
    Metric("majority_bound", bound="upper", rate=True),
    Metric("confidence", higher=True, bound="lower", rate=True),
    Metric("kl", "KL (nats)", "compares"),
    Metric("empirical_error", "Sampled error", places=4, rate=True),
    Metric("posterior_mean_error", places=4, rate=True),
    Metric("prior_error", places=4, rate=True),
    Metric("prior_mean_error", "Test error of the prior's mean", places=4, rate=True),
    Metric("n_cert", "Certification rows"),
    Metric("n_train", "Training rows"),
    Metric("n_test", "Test rows"),
)
LABELS = {
    "dataset": "Data set",
    "rung_score": "Score at its last rung",
    "kl_weight": "KL weight",
    "lr": "Learning rate",
    "prior_lr": "Prior learning rate",
    "delta_mc": "Monte Carlo delta",
    "p_min": "Probability floor",
    "pre_prior": "Pre-prior",
    "prior/objective": "Prior's objective",
    "prior/kl": "Prior's KL (nats)",
    "prior/validation": "Prior's validation loss",
    "posterior/objective": "Posterior's objective",
    "posterior/kl": "Posterior's KL (nats)",
    "posterior/validation": "Posterior's validation score",
}


def restate(metrics: Mapping[str, float], choices: Choices) -> Metrics:
    """Work out the bounds that stay true however one picks among the choices."""
    evidence = evidence_of({**metrics, "priors_tried": choices.priors, "runs_tried": choices.runs})
    rivals = metrics["holdout_errors"], metrics["majority_error"], metrics.get("labels_tried", 1)
    return all_bounds(evidence, *rivals) | {
        "confidence": min(evidence.confidence, choices.confidence),
        "priors_tried": choices.priors,
        "runs_tried": choices.runs,
    }


def describe(settings: PNNSettings, metrics: Mapping[str, float]) -> str:
    """Say what the certificate promises, and how it compares."""
    from boundlab.models.claims.certificate import promise  # late, since it needs pandas

    own = 1 - (settings.delta + settings.delta_mc)
    confidence = min(own, metrics["confidence"])  # lower where other runs have larger deltas
    lines = [
        promise(metrics["certificate"], confidence, stratified=settings.stratify_test),
        f"That pays for choosing among {metrics['priors_tried']:,.0f} priors and "
        f"{metrics['runs_tried']:,.0f} runs. Had this run been named beforehand, it would be "
        f"{percent(metrics['certificate_single'])}.",
        f"Hold-out bound of the prior's mean: {percent(metrics['holdout_bound'])}. "
        f"Majority-class error: {metrics['majority_error']:.2%}."
        + (f" Test error: {metrics['test_error']:.2%}." if "test_error" in metrics else ""),
        separately(confidence),
    ]
    return "\n".join(lines + majority_warning(metrics))
