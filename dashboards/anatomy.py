"""A certificate taken apart, and put together again with other numbers."""

import math
from dataclasses import replace

import pandas as pd

from boundlab.bounds import Certificate, kl_inverse, rivals
from boundlab.bounds.catoni import catoni_bound
from boundlab.bounds.certificate import monte_carlo_bound


def evidence_of(run: pd.Series) -> Certificate | None:
    """Return the evidence behind a run's certificate, unless its columns fail to give that very number."""
    try:
        evidence = rivals.evidence_of(run.dropna().to_dict())
        return evidence if math.isclose(float(evidence), run["certificate"], rel_tol=1e-9) else None
    except (TypeError, ValueError):
        return None


def running_totals(evidence: Certificate) -> dict[str, float]:
    """Return the number reached as each term is added. Only the last two are bounds."""
    single = replace(evidence, priors_tried=1, runs_tried=1)
    sampled = monte_carlo_bound(single)
    budget, constant = evidence.kl / evidence.n_cert, evidence.catoni
    return {
        "Sampled error": evidence.empirical_error,
        "Monte Carlo slack": sampled,
        **({} if constant is None else {"Form of Catoni's bound": catoni_bound(sampled, 0, constant)}),
        "KL": kl_inverse(sampled, budget) if constant is None else catoni_bound(sampled, budget, constant),
        "Confidence": float(single),
        "Price of choosing": float(evidence),
    }


def what_if(evidence: Certificate, rows: int, confidence: float | None = None) -> float:
    """Redo the arithmetic as though the same error and KL had been seen on other rows. It proves nothing."""
    draws = rows * (evidence.draws // evidence.n_cert)  # as many passes
    share = 1 if confidence is None else (1 - confidence) / (evidence.delta + evidence.delta_mc)
    return float(
        replace(
            evidence,
            n_cert=rows,
            draws=draws,
            errors=-(-evidence.errors * draws // evidence.draws),
            delta=share * evidence.delta,
            delta_mc=share * evidence.delta_mc,
        )
    )
