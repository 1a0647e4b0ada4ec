"""Gaussian processes: how tight each bound is, what it costs, and how well its fit predicts."""

import pandas as pd
import streamlit as st

from boundlab.dashboards import chart, panels, url
from boundlab.dashboards.filters import filtered
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import Scope, choose_scope, choose_study
from study.families.metrics import present
from study.reports import gp
from study.reports.gp_figures import fit, with_variants
from study.reports.names import levels
from study.reports.picture import Picture
from study.results import metrics_of
from study.tracking.records import Experiment

_SCORES = ("RMSE", "NLPD", "variance error", "noise", "seconds")


def suits(study: Experiment) -> bool:
    return "lml_lower" in metrics_of(study)


def show(visit: Visit) -> None:
    missing = (
        "No study of Gaussian processes has run here. This one takes a table of yours with a numeric target."
    )
    scope = choose_scope(choose_study(visit, suits, missing, "g2 --scale laptop --data my.csv"))
    scope.heading()
    runs = with_variants(scope.results, filtered(scope, heeding=scope.results.heeding), ["n_inducing"])
    ranked = scope.results.metrics.ranked(runs)
    best = ranked[ranked["variant"] == gp.standings(runs).index[0]].iloc[0]
    panels.headlines(best, scope.results.metrics.headlines(runs))
    panels.note(
        f"These figures are one run's: {_label(best)}, seed {best['seed']}. The LML is the log marginal "
        f"likelihood {gp.whose(runs)}. Charts show means over splits."
    )
    scope.warn(best)
    if finding := gp.finding(runs):
        panels.promise(finding)
    _fit(scope, ranked)
    with st.grid(2):
        for picture in gp.overview(runs):
            panels.picture(picture)
    table = gp.methods_table(runs)
    cells = table.cells.drop(columns="data set").dropna(axis=1, how="all")
    scores = [name for name in cells if name in _SCORES]
    panels.small_table("Bounds", table.name, cells.drop(columns=scores), table.caption)
    panels.small_table("Predictions and time", "predictions", cells[["method", "M", *scores]])
    heeded = {name: scope.results.heeding(ranked, name) for name in scope.results.varied(runs)}
    varied = {
        name: own if len(own) == len(runs) else levels(own).astype(str).reindex(ranked.index, fill_value="")
        for name, own in heeded.items()
        if own.nunique(dropna=False) > 1
    }
    title = f"{len(runs):,} run{'s, best first' if len(runs) > 1 else ''}"
    columns = [*varied, *present(runs, ["lower_per_row", "rmse", "nlpd"])]
    panels.runs_table(title, ranked.assign(**varied), columns, scope.parameters)


def _label(run: pd.Series) -> str:
    return run["variant"] + f", M = {run['n_inducing']}" * (run["method"] != "exact")


def _fit(scope: Scope, ranked: pd.DataFrame) -> None:
    """Draw the chosen run's fit, if the data has one input."""

    def fit_of(run: str) -> Picture:
        return fit(scope.results.library.curves(run), scope.results.logged[run])

    if not (first := fit_of(ranked["run_id"].iloc[0])).panels:
        return
    labels = {
        run["run_id"]: f"{rank}. {_label(run)}, seed {run['seed']}"
        for rank, (_, run) in enumerate(ranked.iterrows(), 1)
    }
    with (card := st.card(first.title, caption=first.caption)).header_extras:
        chosen = url.choice(st.selectbox, "Run", "run", labels, width=320, label_visibility="collapsed")
    with card:
        if (picture := fit_of(chosen)).panels:
            panels.plot(picture.name, chart.figure(picture, 420))
        else:
            panels.note("This run was recorded without its fit. Choose another.")
