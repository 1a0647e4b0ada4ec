"""Every bound that follows from a certificate's evidence and the baselines' counts."""

from dataclasses import replace

from bounds.certificate import Certificate
from bounds.holdout import holdout_bound


def all_bounds(evidence: Certificate, holdout_errors: float, majority_error: float) -> dict[str, float]:
    """Return the certificate beside its rivals, at the same confidence and paying for the same priors."""
    n_cert = round(evidence.n_cert)
    # The baselines need no Monte Carlo step, so they may spend both deltas on the rows.
    delta = (evidence.delta + evidence.delta_mc) / evidence.priors_tried
    return {
        "certificate": float(evidence),
        "certificate_single": float(replace(evidence, priors_tried=1, runs_tried=1)),
        "confidence": evidence.confidence,
        "empirical_error": evidence.empirical_error,
        "holdout_bound": holdout_bound(round(holdout_errors), n_cert, delta),
        "majority_bound": holdout_bound(round(majority_error * n_cert), n_cert, delta),
    }
