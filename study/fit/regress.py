"""From a table to a Gaussian process's bundle, in the time allowed."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from boundlab import GPRegressor
from boundlab.bounds.coverage import interval_factor
from boundlab.models.bundle import Bundle
from boundlab.models.gp.columns import units_of
from boundlab.models.gp.cost import Speed
from boundlab.models.gp.methods import LARGEST_EXACT_LML, MOST_ROWS_FOR_SUMS, NOTHING_LEARNT, UNPROVED
from boundlab.models.gp.optimise import Stop
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.gp.time_plan import Plan, plan_fit
from boundlab.models.tabular.preprocessing import Preprocessing
from study.bundles.folder import save
from study.bundles.regression.content import fit_figures, held_out_figures, pack, tight_figures
from study.bundles.regression.rows import RegressionCut, RegressionRows
from study.cluster import usable_cpus
from study.data.dataset import Dataset
from study.fit.checks import calibration_rows, rows_aside
from study.fit.options import RegressOptions
from study.fit.result_logger import ResultLog

_log = logging.getLogger(__name__)

_THREADED_FROM = 2500  # rows; below, threads gain little, and rounding should not depend on their number
_SAMPLE = 5000  # rows that show how wide the table becomes
_TERMS = 3  # of a sum of kernels
_WRITING = 2.0  # seconds, for the bundle and the interpreter's own start and end


def regress_table(dataset: Dataset, options: RegressOptions, started: float) -> Bundle:
    """Fit, score, and write and return the bundle. `started` is on the monotonic clock."""
    data, seed, test = dataset.description, options.seed, rows_aside(dataset, options)
    log = ResultLog("regress", options.runs, data, seed, options.command)
    held, standard = calibration_rows(dataset, options), data.test_rows or 0
    available, deadline = data.rows - test - held, started + 60 * options.minutes - _WRITING
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()) if available > _THREADED_FROM else 1)
    sample = RegressionCut(data.rows, seed, min(available, _SAMPLE), 0, standard).train
    width = Preprocessing.fit(dataset.inputs.iloc[sample], reading=dataset.reading).width
    speed = Speed.measure(width, fused=available > MOST_ROWS_FOR_SUMS)
    if options.kernel == "auto" and available <= MOST_ROWS_FOR_SUMS:
        speed = replace(speed, entry=_TERMS * speed.entry)
    plan = plan_fit(
        speed, options.method, available, test + held, deadline - time.monotonic(), LARGEST_EXACT_LML
    )
    tested, planned = test if plan.rows == available else min(test, plan.rows), time.monotonic()
    cut = RegressionCut(data.rows, seed, plan.rows, tested, standard, held)
    preprocessing = Preprocessing.fit(train := dataset.inputs.iloc[cut.train], reading=dataset.reading)
    rows = RegressionRows.cut(
        dataset, cut, preprocessing.with_components(train) if options.kernel == "auto" else preprocessing
    )
    _log.info(f"Fitting {plan.rows:,} rows by the {plan.method} method, for up to {plan.training:,.0f} s.")

    model = plan.fit(*rows.train, seed, planned, options.kernel)
    summary: dict[str, Any] = {
        "dataset": data.name,
        "seed": seed,
        "status": "finished",
        "target": dataset.target.name,
        **fit_figures(model),
        "kernel": options.kernel,
        "kernel_words": model.kernel_in_words(units_of(rows.preprocessing)),
        "kernels_tried": [tried for tried in model.kernels_tried_ if math.isfinite(tried["lower"])],
        "components": len(rows.preprocessing.components),
        "lml_exact": _exact_lml(model, rows, plan),
        "lml_estimate": model.lml_estimate_ if math.isfinite(model.lml_estimate_) else None,
        **(scores := held_out_figures(model, rows.test)),
        "errors": _errors(rows, scores if rows.test else held_out_figures(model, rows.calibration), seed),
        "coverage_promised": options.coverage,
        "confidence": options.coverage and options.confidence,
        "n_calibration": held,
        "n_unused": available - plan.rows,
        "converged": model.stop_reason_ == Stop.CONVERGED,
        "stop_reason": model.stop_reason_,
    }
    summary["boosting_rmse"] = summary["errors"] and summary["errors"]["boosting"]
    bundle = pack(model, rows, summary, dataset, cut)
    if options.coverage:
        found = bundle["calibration.safetensors"]["misses"].tolist()
        summary["interval_factor"] = interval_factor(found, options.coverage, 1 - options.confidence)
    patience = max(deadline, time.monotonic() + _WRITING)
    summary |= tight_figures(model, lambda steps: time.monotonic() > patience)
    doubts = [NOTHING_LEARNT] * model.learnt_nothing_ + [UNPROVED] * (not model.lml_proved_)
    summary["warnings"] = [*dataset.warnings, *doubts, *warnings_about(summary, data.classes)]
    summary["seconds"] = time.monotonic() - started
    log.result(bundle)
    save(bundle, options.out)
    return bundle


def _errors(rows: RegressionRows, scores: Mapping[str, Any], seed: int) -> dict[str, Any] | None:
    """Return the root mean squared errors on the test rows, or else on the calibration rows."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    if not (held := rows.test or rows.calibration):
        return None
    said = HistGradientBoostingRegressor(random_state=seed).fit(*rows.train).predict(held[0])
    boosting = float(np.sqrt(np.mean(np.square(said - held[1]))))
    return {
        "rows": len(said),
        "model": scores["target_rmse"],
        "mean": scores["baseline_rmse"],
        "boosting": boosting,
    }


def _exact_lml(model: GPRegressor, rows: RegressionRows, plan: Plan) -> float | None:
    exact = SavedGP.of(model, *rows.train).redone("exact") if plan.exact_lml else model
    same_model = math.isclose(exact.noise_, model.noise_)  # a failed factorisation raises the noise
    return exact.lml_exact_ if same_model and math.isfinite(exact.lml_exact_) else None


def warnings_about(summary: Mapping[str, Any], distinct: int) -> list[str]:
    """Say what is amiss with a fit whose target has this many distinct values."""
    found = []
    if summary["n_unused"]:
        found.append(
            f"the time allowed only {summary['n_train']:,} rows, taken at random, and "
            f"{summary['n_unused']:,} were left out. Raise --minutes to use more."
        )
    if summary["stop_reason"] == Stop.TIME:
        found.append(
            "the time ran out before the fit converged. The bounds hold; more --minutes may raise them."
        )
    elif not summary["converged"] and summary["method"] != "iterative":  # which always takes all its steps
        found.append(f"the fit ended at its best point so far: {summary['stop_reason']}. The bounds hold.")
    if distinct <= 2:
        found.append(f"{summary['target']!r} has only two values. For classes, use boundlab certify.")
    if tested := summary["n_test"]:
        if not summary.get("coverage_promised") and summary["coverage"] < 0.95 - max(
            0.02, 3 * math.sqrt(0.95 * 0.05 / tested)
        ):
            found.append(
                "the intervals are too narrow: they miss many more than 5% of the test rows. --coverage "
                "mends that."
            )
        if summary["target_rmse"] > 0.99 * summary["baseline_rmse"]:
            found.append("on the test rows the model is no better than always answering the mean.")
    return found
