"""Every bound that follows from a certificate's evidence and the baselines' counts."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from boundlab.bounds.certificate import Certificate
from boundlab.bounds.holdout import holdout_bound

_COUNTS = ("errors", "draws", "n_cert", "priors_tried", "runs_tried")


def all_bounds(
    evidence: Certificate, holdout_errors: float, majority_error: float, labels_tried: float = 1
) -> dict[str, float]:
    """Return the certificate beside its rivals, at the same confidence and paying for the same priors.

    Where the certification rows themselves chose the majority class, it also pays for the `labels_tried`.
    """
    n_cert = round(evidence.n_cert)
    # The baselines need no Monte Carlo step, so they may spend both deltas on the rows.
    delta = (evidence.delta + evidence.delta_mc) / evidence.priors_tried
    return {
        "certificate": float(evidence),
        "certificate_single": float(replace(evidence, priors_tried=1, runs_tried=1)),
        "confidence": evidence.confidence,
        "empirical_error": evidence.empirical_error,
        "holdout_bound": holdout_bound(round(holdout_errors), n_cert, delta),
        "majority_bound": holdout_bound(round(majority_error * n_cert), n_cert, delta / labels_tried),
    }


def evidence_of(record: Mapping[str, Any]) -> Certificate:
    """Return the evidence among a run's metrics or in a bundle's summary. MLflow keeps counts as floats."""
    given = {f.name: value for f in fields(Certificate) if (value := record.get(f.name)) is not None}
    return Certificate(**{n: int(v) if n in _COUNTS and v % 1 == 0 else v for n, v in given.items()})
