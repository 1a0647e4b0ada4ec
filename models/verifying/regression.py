"""Checking a Gaussian process's bundle: its brackets, weights, rows and scores."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boundlab.bounds.budget import Budget
from boundlab.bounds.coverage import least_score
from boundlab.bounds.promise import lower_text, upper_text
from boundlab.models.bundle import CALIBRATION, Bundle
from boundlab.models.claims.evidence import Population
from boundlab.models.gp import figures
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.rows import Parts, RandomCut, RegressionRows
from boundlab.models.gp.settings import FitSettings
from boundlab.models.guard import Design, Sampling
from boundlab.models.results import Result
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Cut, Split
from boundlab.models.verifying.findings import Findings, Table, disagreements, same_arrays

Summary = Mapping[str, Any]


def verify(bundle: Bundle, dataset: Table | None, findings: Findings) -> None:
    """Check each claim of the summary that can be checked."""
    summary, (preprocessing, saved) = bundle.summary, SavedGP.in_bundle(bundle)
    model = saved.redone()
    findings.warnings += summary.get("warnings", [])
    _check_bracket(summary, saved, model, findings)
    if "lml_tight_lower" in summary:
        _check_tight_bracket(summary, model, findings)
    result = Result.of(bundle)
    if result.proved or summary.get("checks"):
        _check_promise(result, bundle, findings)
    findings.check(
        "the weights are those that the training rows and the hyperparameters give",
        *(f"{name!r} in the weights is not what the rows give" for name in saved.differences(model)),
    )
    if dataset is None:
        findings.unchecked.append("the data's fingerprint, the split and the test scores: pass the data file")
    else:
        _check_rows(bundle, dataset, preprocessing, model, findings)
    if summary.get("lml_estimate") is not None:
        findings.unchecked.append("lml_estimate, which is a random estimate and no bound")
    if summary.get("sketch"):
        findings.unchecked.append("the sketch, from which the report draws the fit")
    findings.unchecked += [
        "that the hyperparameters were learnt without the test rows",
        "that new rows are drawn as the table's were, on which the promise rests"
        if result.proved
        else "that the predictive intervals hold on new rows, of which the bracket says nothing",
    ]


def _check_bracket(summary: Summary, saved: SavedGP, model: GaussianProcess, findings: Findings) -> None:
    found = figures.fit_figures(model)
    # Each end already lies this far outside what was computed, so a number that passes is still a bound.
    nats, widened = model.lml_allowance + 1e-10 * (model.n_train + abs(model.lml_lower)), 0.0
    if not saved.settings.get("derived_allowance"):
        # Its allowance was measured, and may be the larger. Such a bracket follows from the one found here.
        below, above = model.lml_lower - summary["lml_lower"], summary["lml_upper"] - model.lml_upper
        if min(below, above) > 0:
            widened = max(below, above)
            found |= {name: summary[name] for name in ("lml_lower", "lml_upper")}
    findings.check(
        f"the {model.n_train:,} training rows give the bracket {lower_text(model.lml_lower)} to "
        f"{upper_text(model.lml_upper)} nats",
        *_differences(summary, found, {"lml_lower": nats, "lml_upper": nats}),
    )
    if summary["lml_exact"] is not None:
        exact = model if model.method == "exact" else model.frozen(FitSettings("exact"))
        slack = {"lml_exact": nats + widened + exact.lml_allowance}
        findings.check(
            f"their exact log marginal likelihood is {exact.lml_exact:.3f}",
            *_differences(summary, {"lml_exact": exact.lml_exact}, slack),
        )


def _check_tight_bracket(summary: Summary, model: GaussianProcess, findings: Findings) -> None:
    tight = model.tight_bracket(summary["lml_tight_steps"])
    if summary["lml_tight_steps"] == 1:
        findings.warnings.append(
            "The tight bracket was stopped after one step, and its proof needs two. Two give "
            f"{lower_text(tight.lower)} to {upper_text(tight.upper)} nats."
        )
        return
    ends = {"lml_tight_lower": tight.lower, "lml_tight_upper": tight.upper}
    nats = model.lml_allowance + 1e-3 * (tight.upper - tight.lower) + 1e-8 * model.n_train
    findings.check(
        "the same probes give the tight bracket",
        *_differences(summary, ends | {"lml_tight_delta": tight.delta}, dict.fromkeys(ends, nats)),
    )


def _check_promise(result: Result, bundle: Bundle, findings: Findings) -> None:
    summary = result.summary
    calibration = bundle[CALIBRATION] if summary["coverage_promised"] else {}
    evidence = result.evidence if result.options.names_claims or summary.get("claims") else None
    if "reading" in summary:
        found = figures.promise_figures(calibration, evidence, summary)
    else:  # such a bundle took its rows as independent, and did not round its factor
        delta = Budget.at(summary["confidence"]).delta
        found = {"interval_factor": least_score(calibration["misses"], summary["coverage_promised"], delta)}
    grouped = summary.get("reading") == "groups"
    if evidence:
        findings.check(
            f"all {len(found['claims'])} claims follow from the answers for {len(evidence.rows):,} rows",
            grouped == (evidence.population.groups is not None) or "the groups do not fit the reading",
            len(np.unique(evidence.rows)) == len(evidence.rows) or "the evidence counts a row twice",
            *disagreements(found, summary, "fit.json"),
        )
    if calibration:
        numbers = {name: value for name, value in found.items() if name not in ("claims", "checks")}
        findings.check(
            f"the {len(calibration['misses']):,} calibration rows give the intervals' width",
            grouped == ("groups" in calibration) or "the groups do not fit the reading",
            *_differences(summary, numbers, share=1e-9),
        )


def _check_rows(
    bundle: Bundle, dataset: Table, preprocessing: Preprocessing, model: GaussianProcess, findings: Findings
) -> None:
    summary, (split, design, about) = bundle.summary, _split(bundle, dataset)
    rows = RegressionRows.of(dataset.inputs, dataset.target, split, preprocessing)
    x, y = rows.train
    # Inputs may have sines or long sums in them, which processors round differently.
    same = np.array_equal(y, model.y) and np.allclose(x, model.x, rtol=0, atol=1e-12)
    if not findings.check(
        "the training rows are those that the reading and the seed take from the table",
        same or "the training rows are not those of the table's split",
        *disagreements(about, summary, "fit.json"),
    ):
        return
    if rows.calibration and summary.get("claims"):
        result, target = Result.of(bundle), dataset.target
        population = Population.of(dataset.inputs, target.to_numpy(float), result.options, design, target)
        again = figures.evidence_of(model, rows.calibration, split.certification, population)
        counted = result.evidence
        findings.check(
            "the claims count all held-out rows, as the table has them, with the model's answers",
            (
                np.array_equal(again.rows, counted.rows)
                and same_arrays(again.population.arrays(), counted.population.arrays())
                and population.subgroups == summary["subgroups"]
                and np.allclose(again.answers.usual, counted.answers.usual, 0, 1e-4 * model.target_scale)
            )
            or "the table and the model give other evidence than was counted",
        )
    if rows.calibration and summary["coverage_promised"]:
        groups = None if design.groups is None else design.groups[split.certification]
        found = figures.calibration_of(model, rows.calibration, groups)
        stored = bundle[CALIBRATION]
        tolerances = {"misses": (1e-4, 1e-4), "deviations": (1e-4, 0), "groups": (0, 0)}
        alike = all(np.allclose(found[name], stored[name], *tolerances[name]) for name in stored)
        findings.check(
            "the calibration rows miss as is recorded", alike or "the calibration rows miss otherwise"
        )
    scores = figures.held_out_figures(model, rows.test)
    slack = {"nlpd": 1e-5, "rmse": 1e-7, "coverage": 0.5 / max(1, scores["n_test"])}
    findings.check(
        f"the scores are those of the {scores['n_test']:,} test rows",
        *_differences(summary, scores, slack, 1e-5),
    )


def _split(bundle: Bundle, dataset: Table) -> tuple[Split, Design, Summary]:
    """Cut the table again. Return its design too, and what the summary should say of it."""
    summary, data = bundle.summary, bundle["data.json"]
    if "cut" in data:
        return RandomCut(**data["cut"]).split(), Design.of(dataset.inputs, Sampling()), {}
    design = Design.of(dataset.inputs, replace(Sampling.in_summary(summary), period=None))
    cut = Cut(summary["seed"], 0, summary["test_fraction"], data.get("test_rows"))
    parts = Parts.of(
        dataset.inputs, dataset.target, design, cut, summary["n_needed"], bool(summary.get("claims"))
    )
    parts = parts.at_most(summary["n_train"], summary["seed"])
    return parts.split, design, parts.figures()


def _differences(
    summary: Summary, found: Summary, slack: Mapping[str, float] | None = None, share: float = 1e-12
) -> Iterator[str]:
    for name, value in found.items():
        stated = summary[name]
        if isinstance(value, float) and isinstance(stated, int | float):
            agrees = math.isclose(stated, value, rel_tol=share, abs_tol=(slack or {}).get(name, 0))
        else:
            agrees = stated == value
        if not agrees:
            yield f"fit.json states {name} = {stated!r}, but the rows give {value!r}"
