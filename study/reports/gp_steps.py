"""The report of G3: the conjugate-gradient steps that an iteration costs, and what they buy."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from boundlab.bounds.promise import lower_text
from study.reports import Picture, Table
from study.reports.gp_layout import checkpoints, counted_axis, panels, variants, with_legend, with_variants
from study.results import Results

_SHOWN = ["cg_tolerance", "cg_warm_start"]
_STEPS = "CG steps per iteration"


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return the table, the steps against the tolerance, and CGLB's steps as training goes on."""
    runs = with_variants(results, runs, _SHOWN)
    runs["steps"] = runs["cg_steps"] / runs["iterations"].where(runs["iterations"] > 0)
    parts: list[Table | Picture] = [_table(runs)]
    if len(stated := runs.dropna(subset=["cg_tolerance", "steps"])):
        caption = f"{_STEPS} of L-BFGS, line search included, against the stopping tolerance."
        parts.append(Picture("tolerance", caption, _against_tolerance(stated)))
        cglb = stated[stated["method"].str.startswith("cglb")]
        if checkpoints(cglb, "cg_steps").notna().any(axis=None):
            tolerance = min(cglb["cg_tolerance"], key=lambda value: abs(value - 1))
            caption = f"{_STEPS} as CGLB trains, at tolerance {tolerance:g}: the mean since the point before."
            parts.append(
                Picture("training", caption, _over_training(cglb[cglb["cg_tolerance"] == tolerance]))
            )
    return parts


def _table(runs: pd.DataFrame) -> Table:
    rows = [
        {
            "data set": dataset,
            "method": variant,
            "tolerance": "default" if pd.isna(tolerance) else f"{tolerance:g}",
            "start": "warm" if warm else "cold",
            "iterations": own["iterations"].mean(),
            _STEPS: round(own["steps"].mean(), 1),
            "lower bound": lower_text((own["lml_lower"] / own["n_train"]).mean()),
            "RMSE": own["rmse"].mean() if "rmse" in own else None,
        }
        for (dataset, variant, tolerance, warm), own in runs.groupby(
            ["dataset", "variant", *_SHOWN], sort=False, dropna=False
        )
    ]
    caption = (
        "Conjugate-gradient steps, and the lower bound on the LML that the fit reached, in nats per row."
    )
    return Table("steps", caption, pd.DataFrame(rows))


def _start(name: object, look: dict[str, Any], warm: bool) -> dict[str, Any]:
    cold = {} if warm else {"linestyle": ":", "markerfacecolor": "white"}
    return look | cold | {"label": f"{name}, {'warm' if warm else 'cold'}"}


def _against_tolerance(runs: pd.DataFrame) -> Figure:
    figure, drawn = panels(runs, "Stopping tolerance (nats)", _STEPS)
    for axes, of_dataset in drawn:
        for name, look, of_variant in variants(of_dataset):
            for warm, own in of_variant.groupby("cg_warm_start"):
                axes.plot(own.groupby("cg_tolerance")["steps"].mean(), **_start(name, look, warm))
        axes.set_ylim(bottom=0)
        counted_axis(axes, of_dataset["cg_tolerance"])
    return with_legend(figure)


def _over_training(runs: pd.DataFrame) -> Figure:
    figure, drawn = panels(runs, "Iteration", _STEPS)
    for axes, of_dataset in drawn:
        for name, look, of_variant in variants(of_dataset):
            for warm, own in of_variant.groupby("cg_warm_start"):
                totals = checkpoints(own, "cg_steps")
                iterations = totals.columns.to_numpy(int)
                rates = np.diff(totals.to_numpy(float), prepend=0) / np.diff(iterations, prepend=0)
                axes.plot(iterations, pd.DataFrame(rates).mean(), **_start(name, look, warm))
        axes.set_ylim(bottom=0)
    return with_legend(figure)
