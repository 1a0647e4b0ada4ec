"""Checking a regression bundle: its bracket, its weights and, given the table, its rows and scores."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from boundlab import GPRegressor
from boundlab.bounds.coverage import interval_factor
from boundlab.bounds.promise import lower_text, upper_text
from boundlab.models.bundle import Bundle
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.tabular.preprocessing import Preprocessing
from study.bundles.base import Findings
from study.bundles.regression.content import SUMMARY, fit_figures, held_out_figures, misses, tight_figures
from study.bundles.regression.rows import RegressionCut, RegressionRows
from study.data.dataset import Dataset


def verify(bundle: Bundle, dataset: Dataset | None, findings: Findings) -> None:
    """Check each claim of the summary that can be checked."""
    summary, (preprocessing, saved) = bundle[SUMMARY], SavedGP.in_bundle(bundle)
    model = saved.redone()
    findings.warnings += summary.get("warnings", [])
    _check_bracket(summary, saved, model, findings)
    _check_promises(bundle, model, findings)
    findings.check(
        "the weights are those that the training rows and the hyperparameters give",
        *(f"{name!r} in the weights is not what the rows give" for name in saved.differences(model)),
    )
    if dataset is None:
        findings.unchecked.append("the data's fingerprint, the split and the test scores: pass the data file")
    else:
        _check_rows(bundle, dataset, preprocessing, saved, model, findings)
    if summary.get("lml_estimate") is not None:
        findings.unchecked.append("lml_estimate, which is a random estimate and no bound")
    findings.unchecked += [
        "that the hyperparameters were learnt without the test rows",
        "that new rows are drawn as the table's were, on which the coverage rests"
        if summary.get("coverage_promised")
        else "that the predictive intervals hold on new rows, of which the bracket says nothing",
    ]


def _check_bracket(
    summary: Mapping[str, Any], saved: SavedGP, model: GPRegressor, findings: Findings
) -> None:
    found = fit_figures(model)
    # Each end already lies this far outside what was computed, so a number that passes is still a bound.
    nats = model.lml_allowance_ + 1e-10 * (found["n_train"] + abs(model.lml_lower_))
    widened = 0.0
    if not saved.settings.get("derived_allowance"):
        # Its allowance was measured, and may be the larger. Such a bracket follows from the one found here.
        below, above = model.lml_lower_ - summary["lml_lower"], summary["lml_upper"] - model.lml_upper_
        if min(below, above) > 0:
            widened = max(below, above)
            found |= {name: summary[name] for name in ("lml_lower", "lml_upper")}
    findings.check(
        f"the {found['n_train']:,} training rows give the bracket {lower_text(model.lml_lower_)} to "
        f"{upper_text(model.lml_upper_)} nats",
        *(_differs(name, summary, value, nats * name.startswith("lml")) for name, value in found.items()),
    )
    if summary["lml_exact"] is not None:
        exact = model if model.method_ == "exact" else saved.redone("exact")
        findings.check(
            f"their exact log marginal likelihood is {exact.lml_exact_:.3f}",
            _differs("lml_exact", summary, exact.lml_exact_, nats + widened + exact.lml_allowance_),
        )


def _check_promises(bundle: Bundle, model: GPRegressor, findings: Findings) -> None:
    summary = bundle[SUMMARY]
    if "lml_tight_lower" in summary:
        found = tight_figures(model, lambda steps: steps >= summary["lml_tight_steps"])
        if summary["lml_tight_steps"] == 1:  # which proves nothing
            ends = lower_text(found["lml_tight_lower"]), upper_text(found["lml_tight_upper"])
            findings.warnings.append(
                "The tight bracket was stopped after one step, and its proof needs two. Two give "
                f"{ends[0]} to {ends[1]} nats."
            )
            found |= {key: summary[key] for key in ("lml_tight_lower", "lml_tight_upper")}
        nats = (
            model.lml_allowance_
            + 1e-3 * (found["lml_tight_upper"] - found["lml_tight_lower"])
            + 1e-8 * model.n_train_
        )
        findings.check(
            "the same probes give the tight bracket",
            *(
                _differs(f"lml_tight_{end}", summary, found[f"lml_tight_{end}"], nats)
                for end in ("lower", "upper")
            ),
            _differs("lml_tight_delta", summary, found["lml_tight_delta"], 0),
        )
    if coverage := summary.get("coverage_promised"):
        scores = bundle["calibration.safetensors"]["misses"].tolist()
        findings.check(
            f"the {len(scores):,} calibration rows give the intervals' width",
            _differs(
                "interval_factor",
                summary,
                interval_factor(scores, coverage, 1 - summary["confidence"]),
                0,
                1e-9,
            ),
        )


def _check_rows(
    bundle: Bundle,
    dataset: Dataset,
    preprocessing: Preprocessing,
    saved: SavedGP,
    model: GPRegressor,
    findings: Findings,
) -> None:
    rows = RegressionRows.cut(dataset, RegressionCut(**bundle["data.json"]["cut"]), preprocessing)
    (x, y), summary = rows.train, bundle[SUMMARY]
    # The rest has sines or long sums in it, which processors round differently.
    numbers = 0 if preprocessing.components else len(preprocessing.numeric)
    same = np.array_equal(y, saved.y) and np.array_equal(x[:, :numbers], saved.x[:, :numbers])
    same = same and np.allclose(x, saved.x, rtol=0, atol=1e-12)
    claim = "the training rows are those that the split's seed takes from the table"
    if findings.check(claim, same or "the training rows are not those of the table's split"):
        if rows.calibration:
            alike = np.allclose(
                misses(model, rows.calibration), bundle["calibration.safetensors"]["misses"], 1e-4, 1e-4
            )
            findings.check(
                "the calibration rows miss as is recorded", alike or "the calibration rows miss otherwise"
            )
        found = held_out_figures(model, rows.test)
        slack = {"nlpd": 1e-5, "rmse": 1e-7, "coverage": 0.5 / max(1, found["n_test"])}
        findings.check(
            f"the scores are those of the {found['n_test']:,} test rows",
            *(_differs(name, summary, value, slack.get(name, 0), 1e-5) for name, value in found.items()),
        )


def _differs(
    name: str, summary: Mapping[str, Any], found: Any, slack: float, share: float = 1e-12
) -> str | None:
    stated = summary[name]
    if isinstance(found, float) and isinstance(stated, int | float):
        if math.isclose(stated, found, rel_tol=share, abs_tol=slack):
            return None
    elif stated == found:
        return None
    return f"{SUMMARY} states {name} = {stated!r}, but the rows give {found!r}"
