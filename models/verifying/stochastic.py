"""Checking a classifier's bundle: its arithmetic, its weights and, given the table, its evidence."""

import math
import secrets
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from boundlab.bounds import Certificate, binary_kl
from boundlab.bounds.certificate import round_up
from boundlab.bounds.rivals import all_bounds, evidence_of
from boundlab.models.bundle import SUMMARY, Bundle
from boundlab.models.guard import Design, Sampling
from boundlab.models.stochastic.evaluation import Evaluation
from boundlab.models.stochastic.predictor import Predictor
from boundlab.models.tabular.diagnostics import column_warnings
from boundlab.models.tabular.fingerprint import json_labels
from boundlab.models.tabular.splits import Cut, Split
from boundlab.models.verifying.findings import Findings, Table

_FALSE_ALARM = 1e-9  # the chance that fresh draws contradict honest ones
_MOST_DRAWS = 2_000_000


def verify(bundle: Bundle, dataset: Table | None, findings: Findings) -> None:
    """Check each claim of the summary that can be checked."""
    summary, predictor = bundle[SUMMARY], Predictor.from_files(bundle)
    split = Split(**bundle["split.safetensors"])
    evidence = _check_evidence(summary, predictor, split, findings)
    findings.warnings += summary.get("warnings", [])
    if dataset is None:
        findings.unchecked.append(
            "the data's fingerprint, the split and the sampled error: pass the data file"
        )
    else:
        labels, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
        _check_labels(bundle["data.json"]["labels"], json_labels(classes), findings)
        design = Design.of(dataset.inputs, Sampling.in_summary(summary))
        again = design.split(Cut(**bundle["data.json"]["cut"]), labels)
        same = all(np.array_equal(rows, getattr(again, part)) for part, rows in vars(split).items())
        findings.check("the split is the one that its seed gives", same or "the split is not its seed's")
        if same:
            findings.warnings += column_warnings(dataset.inputs, predictor.preprocessing)
        if same and evidence:
            evaluation = Evaluation.of(predictor, dataset.inputs, labels, split)
            _check_errors(summary, evidence, predictor, evaluation, findings)
    findings.unchecked += [
        "that the prior was learnt without the certification rows, and that no more priors were tried than "
        "it pays for",
        "that the rows are independent draws from the distribution that you care about",
        "the test errors and the errors by class, which are estimates and no part of the certificate",
    ]


def _check_labels(listed: list[Any], classes: list[Any], findings: Findings) -> bool:
    """Check a bundle's labels against its table's. Parquet's 7 is CSV's 007."""
    stated, found = (
        [str(int(x)) if isinstance(x, str) and x.isdecimal() else str(x).removesuffix(".0") for x in each]
        for each in (listed, classes)
    )
    return findings.check(
        f"its {len(classes):,} labels are the table's, in order",
        stated == found or f"data.json lists the labels {listed[:20]}, but the table has {classes[:20]}",
    )


def _check_evidence(
    summary: Mapping[str, Any], predictor: Predictor, split: Split, findings: Findings
) -> Certificate | None:
    if summary["certificate"] is None:
        findings.unchecked.append("a certificate: this is a plain network, which has none")
        return None
    evidence = evidence_of({item.name: summary[item.name] for item in fields(Certificate)})
    labels = 1 if len(split.seen_by_prior) else summary["labels_tried"]
    bounds = all_bounds(evidence, summary["holdout_errors"], summary["majority_error"], labels)
    bounds["confidence"] = min(bounds["confidence"], summary["confidence"])  # a study may have to state less
    if "confidence_asked" in summary:
        budget, bounds["confidence"] = Sampling.in_summary(summary).budget(
            summary["confidence_asked"], summary["attempt"]
        )
        findings.check(
            "it spends the delta that its reading and its attempt allow",
            _differs("delta + delta_mc", evidence.delta + evidence.delta_mc, budget.delta, "those allow"),
        )
    findings.check(
        f"the certificate {round_up(float(evidence))} and its rivals follow from the evidence",
        *(_differs(name, summary[name], value, "the evidence gives") for name, value in bounds.items()),
    )
    kl = predictor.posterior.kl(predictor.prior)
    findings.check(f"the weights give KL = {kl:.6g}", _differs("kl", evidence.kl, kl, "the weights give"))
    findings.check(
        f"the split has {evidence.n_cert:,} certification rows, and none is also the prior's",
        _differs("n_cert", evidence.n_cert, len(split.certification), "the split has"),
    )
    return evidence


def _check_errors(
    summary: Mapping[str, Any],
    evidence: Certificate,
    predictor: Predictor,
    evaluation: Evaluation,
    findings: Findings,
) -> None:
    passes = math.ceil(min(evidence.draws, _MOST_DRAWS) / evidence.n_cert)
    errors, draws = evaluation.random.errors(
        predictor.posterior, evaluation.unseen, passes, secrets.randbits(63), "verify"
    )
    # If both samples have one mean, each is within its Chernoff bound of it, and the pooled rate fits best.
    pooled = (errors + evidence.errors) / (draws + evidence.draws)
    samples = [(errors, draws), (evidence.errors, evidence.draws)]
    surprise = sum(made * binary_kl(wrong / made, pooled) for wrong, made in samples)
    fresh = f"{draws:,} fresh draws err at {errors / draws:.4%}"
    recorded = f"the recorded {evidence.empirical_error:.4%}"
    slack = _rounding(evidence.n_cert) / evidence.n_cert
    agree = (
        surprise <= 2 * math.log(4 / _FALSE_ALARM)
        or abs(errors / draws - evidence.empirical_error) < slack / 10
    )
    findings.check(f"{fresh}, in line with {recorded}", agree or f"{fresh}, which contradicts {recorded}")
    found = evaluation.baselines(predictor.prior)
    if abs(summary["holdout_errors"] - found["holdout_errors"]) <= _rounding(evidence.n_cert):
        del found["holdout_errors"]
    findings.check(
        "the hold-out and majority-class errors are those of these rows",
        *(_differs(name, summary[name], value, "the rows give") for name, value in found.items()),
    )


def _rounding(rows: int) -> int:
    """Return how many near ties another processor's rounding may tip."""
    return 1 + rows // 10_000


def _differs(name: str, stated: float, found: float, source: str) -> str | None:
    if math.isclose(stated, found, rel_tol=1e-9, abs_tol=1e-12):
        return None
    return f"{SUMMARY} states {name} = {stated:.10g}, but {source} {found:.10g}"
