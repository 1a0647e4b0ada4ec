"""From a table to a Gaussian process's bundle, in the time allowed."""

import argparse
import math
import sys
import time
from typing import Any

import torch

from models import GPRegressor
from models.gp.cost import Plan, Speed, plan_fit
from models.gp.optimise import Stop
from models.gp.persistence import SavedGP
from models.tabular.preprocessing import Preprocessing
from study.bundles import save
from study.bundles.regression.content import fit_figures, held_out_figures, pack
from study.cli.regression_statement import warnings_about
from study.cluster import usable_cpus
from study.data.dataset import Dataset
from study.families.gp.costs import LARGEST_EXACT_LML
from study.families.gp.rows import RegressionCut, RegressionRows

_THREADED_FROM = 2500  # rows; below, threads gain little, and rounding should not depend on their number
_SAMPLE = 5000  # rows that show how wide the table becomes
_WRITING = 2.0  # seconds, for the bundle and the interpreter's own start and end


def regress_table(
    dataset: Dataset, test: int, arguments: argparse.Namespace, started: float
) -> dict[str, Any]:
    """Fit, score and write the bundle. Return its summary. `started` is on the monotonic clock."""
    data, seed = dataset.description, arguments.seed
    available, standard = data.rows - test, data.test_rows or 0
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()) if available > _THREADED_FROM else 1)
    sample = RegressionCut(data.rows, seed, min(available, _SAMPLE), 0, standard).train
    speed = Speed.measure(Preprocessing.fit(dataset.inputs.iloc[sample]).width)
    seconds = started + 60 * arguments.minutes - _WRITING - time.monotonic()
    plan, planned = (
        plan_fit(speed, arguments.method, available, test, seconds, LARGEST_EXACT_LML),
        time.monotonic(),
    )
    cut = RegressionCut(
        data.rows, seed, plan.rows, test if plan.rows == available else min(test, plan.rows), standard
    )
    rows = RegressionRows.cut(dataset, cut)
    print(
        f"Fitting {plan.rows:,} rows by the {plan.method} method, for up to {plan.training:,.0f} s.",
        file=sys.stderr,
    )

    model = plan.fit(*rows.train, seed, planned)
    summary: dict[str, Any] = {
        "dataset": data.name,
        "seed": seed,
        "status": "finished",
        "target": dataset.target.name,
        **fit_figures(model),
        "lml_exact": _exact_lml(model, rows, plan),
        "lml_estimate": model.lml_estimate_ if math.isfinite(model.lml_estimate_) else None,
        **held_out_figures(model, rows.test),
        "n_unused": available - plan.rows,
        "converged": model.stop_reason_ == Stop.CONVERGED,
        "stop_reason": model.stop_reason_,
    }
    summary |= {
        "warnings": [*dataset.warnings, *warnings_about(summary, data.classes)],
        "seconds": time.monotonic() - started,
    }
    save(pack(model, rows, summary, dataset, cut), arguments.out)
    return summary


def _exact_lml(model: GPRegressor, rows: RegressionRows, plan: Plan) -> float | None:
    exact = SavedGP.of(model, *rows.train).redone("exact") if plan.exact_lml else model
    same_model = math.isclose(exact.noise_, model.noise_)  # a failed factorisation raises the noise
    return exact.lml_exact_ if same_model and math.isfinite(exact.lml_exact_) else None
