"""The figures in a regression's summary. Making a bundle and verifying it both take them from here."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from boundlab.models.bundle import Arrays
from boundlab.models.claims.covering import Covering
from boundlab.models.claims.evidence import Answers, Evidence, Population
from boundlab.models.claims.judging import Judge
from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.rows import RegressionRows, Rows
from boundlab.models.gp.scores import SCORES
from boundlab.models.guard import Sampling
from boundlab.models.tabular.splits import Positions

Figures = dict[str, Any]


def fit_figures(model: GaussianProcess) -> Figures:
    """Return the figures that need only the training rows."""
    return {
        "method": model.method,
        "n_train": model.n_train,
        "lml_lower": model.lml_lower,
        "lml_upper": model.lml_upper,
        "noise": model.noise,
        "noise_std": math.sqrt(model.noise) * model.target_scale,
    }


def held_out_figures(model: GaussianProcess, test: Rows | None) -> Figures:
    """Score the test rows, if there are any."""
    return (
        {"n_test": len(test[1]), **model.evaluate(*test)} if test else {"n_test": 0} | dict.fromkeys(SCORES)
    )


def calibration_of(model: GaussianProcess, rows: Rows, groups: Positions | None) -> Arrays:
    """Return by how many of its standard deviations each row's prediction misses, and those deviations."""
    means, deviations = model.predict(rows[0])
    found = {"misses": np.abs(rows[1] - means) / deviations, "deviations": deviations}
    return found if groups is None else found | {"groups": groups}


def evidence_of(model: GaussianProcess, rows: Rows, places: Positions, population: Population) -> Evidence:
    """Return the calibration rows, which have these `places` in the table, as claims count them."""
    return Evidence(places, population.take(places), Answers(model.predict(rows[0], with_std=False)[0]))


def promise_figures(calibration: Arrays, evidence: Evidence | None, summary: Mapping[str, Any]) -> Figures:
    """Set the intervals' width and judge the claims. They share one budget."""
    sampling, found = Sampling.in_summary(summary), Figures()
    budget, found["confidence"] = sampling.budget(summary["confidence_asked"], summary["attempt"])
    if calibration:
        covering = Covering.paid(summary["coverage_promised"], budget, beside_claims=bool(evidence))
        found |= _interval_figures(calibration, covering, summary["attempt"])
    if evidence:
        judged = Judge(ClaimOptions(**summary["asked"]), None, sampling)(evidence, budget=budget)
        found |= {name: judged[name] for name in ("claims", "checks", "subgroups")}
        found["n_calibration_groups"] = judged["n_groups"]
    return found


def _interval_figures(calibration: Arrays, covering: Covering, attempt: int) -> Figures:
    """Return the number of standard deviations that the coverage takes, and what that typically comes to."""
    groups = calibration.get("groups")
    try:
        factor = covering.width(calibration["misses"], groups)
    except ValueError as error:
        raise InputError(f"{error} in attempt {attempt} on this table. Try another --seed.") from None
    return {
        "delta": covering.delta,
        "interval_factor": factor,
        "typical_half_width": factor * float(np.median(calibration["deviations"])),
        "n_calibration": len(calibration["misses"]),
        "n_calibration_groups": None if groups is None else len(np.unique(groups)),
    }


def rival_figures(model: GaussianProcess, rows: RegressionRows, tested: Figures) -> Figures:
    """Set the root mean squared error beside simpler models', on the test or else the calibration rows."""
    if not (held := rows.test or rows.calibration):
        return {"errors": None, "boosting_rmse": None}
    from sklearn.ensemble import HistGradientBoostingRegressor

    scores = tested if rows.test else model.evaluate(*held)
    trees = HistGradientBoostingRegressor(random_state=model.problem.settings.random_state).fit(*rows.train)
    boosting = float(np.sqrt(np.mean(np.square(trees.predict(held[0]) - held[1]))))
    errors = {"rows": len(held[1]), "model": scores["target_rmse"], "mean": scores["baseline_rmse"]}
    return {"errors": errors | {"boosting": boosting}, "boosting_rmse": boosting}
