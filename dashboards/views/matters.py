"""Which settings matter, and how the search among them went."""

import numpy as np
import pandas as pd
import streamlit as st

from boundlab.dashboards import panels, url
from boundlab.dashboards.filters import filtered
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import (
    NothingToShowError,
    Scope,
    choose_scope,
    choose_study,
    nothing_finished,
    show_failures,
)
from boundlab.dashboards.views.certificates import SINGLE_RUN
from study.families.metrics import present
from study.reports import names, search
from study.reports.settings import effects, importance, importances, parallel, suggestion
from study.results import family_of


def show(visit: Visit) -> None:
    scope = choose_scope(choose_study(visit))
    scope.heading()
    metrics, halved = scope.results.metrics, (scope.runs["status"] == "pruned").any()
    every = scope.runs[scope.runs["status"].isin(["finished", "pruned"])] if halved else scope.finished()
    # A value that a run ignores has not been tried.
    every = every.assign(**{name: scope.results.heeding(every, name) for name in scope.results.varied(every)})
    runs = filtered(scope, every)
    loosen = "Loosen the filters, or run" if len(runs) < len(every) else "Run"
    measures = [*present(runs, ["rung_score"] if halved else []), *metrics.comparable(runs)]
    offered = {name: names.plain(name) for name in measures if np.isfinite(runs[name]).sum() > 1}
    if not offered:
        show_failures(scope.runs)
        raise NothingToShowError(f"It takes two finished runs to compare. {loosen} more with --set.")
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        labels = {name: f"Judge by: {label}" for name, label in offered.items()}
        measure = url.choice(
            st.selectbox, "Judge by", "measure", labels, width=400, label_visibility="collapsed"
        )
        log = url.log_switch(default=False)
    if metrics[measure].role == "tests":
        panels.notice("A run that is chosen by its test result is no longer tested fairly by it.", "warning")
    elif measure == "certificate_single":
        panels.notice(SINGLE_RUN, "warning")
    runs = metrics.ranked(runs[np.isfinite(runs[measure])], measure)
    if survivors := halved and measure != "rung_score":
        panels.notice("Halving stopped most runs before this result, so it supports no advice.", "warning")
    elif halved:
        panels.note("Every run counts, by the last rough score that halving gave it. Less is better.")
    scope.warn(runs.iloc[0])
    if not (settings := [name for name in scope.results.varied(runs) if name != "seed"]):
        raise NothingToShowError(f"These runs differ at most in their seeds. {loosen} others with --set.")
    if too_few := len(runs) < 2 * len(settings):
        panels.notice(f"{len(runs)} runs are too few to tell {len(settings)} settings apart.", "warning")
    left, right = st.columns([1, 2])
    drawn = effects(runs, settings, metrics[measure], log=log)
    height = 110 + 180 * drawn.grid[0]
    with right:
        panels.picture(drawn, height)
    with left:
        weigh = st.cache_data(max_entries=64, show_spinner="Weighing the settings")(importances)
        if shares := weigh(runs[[*settings, measure]], settings, measure):
            panels.picture(importance(shares), height)
        else:
            panels.note("Every run has the same result, so no setting matters.")
    if shares and not (too_few or survivors):
        _advice(scope, runs, every, shares, measure)
    order = list(shares or settings)[::-1]
    panels.picture(parallel(runs, order, measure), 440)
    columns = [measure, *order[::-1], *metrics.headlines(runs)]
    panels.runs_table(f"{len(runs):,} runs, best first", runs, columns, scope.parameters)


def _advice(
    scope: Scope, runs: pd.DataFrame, every: pd.DataFrame, shares: dict[str, float], measure: str
) -> None:
    means = runs.groupby(list(shares), dropna=False)[measure].transform("mean")  # not the luckiest seed
    runs = scope.results.metrics.ranked(runs.assign(**{measure: means}), measure)
    if measure == "rung_score":  # the finished runs have a real result
        runs = scope.results.metrics.ranked(runs) if runs["seed"].nunique() == 1 else runs
    best, settings = runs.iloc[0], family_of(scope.results.family).settings
    tried = pd.concat([runs, every.drop(runs.index)])
    cells = pd.DataFrame(
        {
            "Setting": names.plain(name),
            "Key": name,
            "Importance": f"{share:.0%}",
            "In the best run": names.brief(best[name]),
            "Next": suggestion(tried, name, share, scope.results.metrics[measure], settings, [*shares]),
        }
        for name, share in shares.items()
    )
    caption = None
    if measure.startswith(("certificate", "holdout", "rung")):
        caption = (
            "Values that are steered by these results have seen the certification rows. Declare every value "
            "that you might try, or confirm the final choice on new rows."
        )
    panels.small_table("What to try next", "next", cells, caption)


def show_search(visit: Visit) -> None:
    scope = choose_scope(results := choose_study(visit))
    scope.heading()
    if (runs := scope.runs).empty:
        raise nothing_finished(runs)
    ranking = [name for name in results.metrics.comparable(runs) if results.metrics[name].role == "ranks"]
    varied, counts = results.varied(runs), results.statuses(runs)
    runs = results.metrics.ranked(runs.sort_values(present(runs, ["rung_score"]), kind="stable"))
    shown = ["status", *present(runs, ["folds"]), *results.metrics.headlines(runs)[:1], *ranking, *varied]
    if len(failed := search.reasons(runs).loc[lambda reason: reason == st.query_params.get("failure")]):
        panels.notice(f"These failed: {failed.iloc[0]}", "error")
        panels.runs_table(f"Failed runs: {len(failed):,}", runs.loc[failed.index], shown, scope.parameters)
        url.link("search", "All runs", **scope.parameters)
        return
    if ranking:
        measure = results.metrics[max(ranking, key=lambda name: runs[name].count())]
        best = results.metrics.ranked(runs, measure.name).iloc[0]
        words = {"Runs finished": "finished", "Stopped early": "pruned", "Failed": "failed"}
        figures = {label: f"{counts[word]:,}" for label, word in words.items()}
        panels.figures({f"Best {measure.label.lower()}": measure.shown(best[measure.name])} | figures)
        with st.container(horizontal=True, vertical_alignment="center"):
            panels.note(f"The best run is {best['run_id'][:8]}. {names.assignments(best, varied)}")
            url.link("run", "Open the best run", **scope.parameters, run=best["run_id"])
        scope.warn(best)
    if (runs["status"] == "pruned").any():
        panels.small_table("Halving's rungs", "rungs", search.rungs(results, runs))
        panels.picture(search.rung_scores(results, runs))
        runs = runs.assign(stopped_at=search.last_rungs(results, runs).reindex(runs.index, fill_value=""))
        shown[1:1] = ["stopped_at", *present(runs, ["rung_score"])]
    panels.runs_table(f"Every run, best first: {len(runs):,}", runs, shown, scope.parameters)
    show_failures(runs)
    if ranking:
        panels.picture(search.best_so_far(results, runs, measure))
