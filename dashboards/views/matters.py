"""Which settings matter, and how the search among them went."""

import pandas as pd
import streamlit as st

from boundlab.dashboards import panels, url
from boundlab.dashboards.filters import filtered
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import NothingToShowError, Scope, choose_scope, choose_study, nothing_finished
from boundlab.dashboards.views.certificates import SINGLE_RUN
from study.reports import names, search
from study.reports.settings import effects, importance, importances, parallel, suggestion
from study.results import family_of


def show(visit: Visit) -> None:
    scope = choose_scope(choose_study(visit))
    scope.heading()
    runs, metrics = filtered(scope), scope.results.metrics
    offered = {name: names.plain(name) for name in metrics.comparable(runs) if runs[name].count() > 1}
    if not offered:
        raise NothingToShowError(
            "It takes at least two runs to compare. Loosen the filters, or run more with --set."
        )
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        labels = {name: f"Judge by: {label}" for name, label in offered.items()}
        measure = url.choice(
            st.selectbox, "Judge by", "measure", labels, width=400, label_visibility="collapsed"
        )
        log = url.switch("Logarithmic axes", "log", default=False)
    if metrics[measure].role == "tests":
        panels.notice("A run that is chosen by its test result is no longer tested fairly by it.", "warning")
    elif measure == "certificate_single":
        panels.notice(SINGLE_RUN, "warning")
    runs = metrics.ranked(runs.dropna(subset=measure), measure)
    scope.warn(runs.iloc[0])
    settings = scope.results.varied(runs)
    if not settings:
        raise NothingToShowError(
            "These runs have the same settings. Loosen the filters, or vary one with --set."
        )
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
    if shares and not too_few:
        _advice(scope, runs, shares, measure)
    order = list(shares or settings)[::-1]
    panels.picture(parallel(runs, order, measure), 440)
    columns = [measure, *order[::-1], *metrics.headlines(runs)]
    panels.runs_table(f"{len(runs):,} runs, best first", runs, columns, scope.parameters)


def _advice(scope: Scope, runs: pd.DataFrame, shares: dict[str, float], measure: str) -> None:
    best, settings = runs.iloc[0], family_of(scope.results.family).settings
    tried = pd.concat([runs, scope.finished().drop(runs.index)])
    cells = pd.DataFrame(
        {
            "Setting": names.plain(name),
            "Key": name,
            "Importance": f"{share:.0%}",
            "In the best run": names.brief(best[name]),
            "Next": suggestion(tried, name, share, scope.results.metrics[measure], settings),
        }
        for name, share in shares.items()
    )
    caption = None
    if measure.startswith(("certificate", "holdout")):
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
    pruned, finished = (int((runs["status"] == status).sum()) for status in ("pruned", "finished"))
    if not ranking and not pruned:
        raise NothingToShowError("No run here has a result to rank it by yet.")
    if ranking:
        measure = results.metrics[max(ranking, key=lambda name: runs[name].count())]
        best = results.metrics.ranked(runs, measure.name).iloc[0]
        counts = {"Runs finished": f"{finished:,}", "Stopped early": f"{pruned:,}"}
        panels.figures({f"Best {measure.label.lower()}": measure.shown(best[measure.name])} | counts)
        scope.warn(best)
        panels.picture(search.best_so_far(results, runs, measure))
    if pruned:
        panels.small_table("Halving's rungs", "rungs", search.rungs(runs))
        panels.picture(search.pruned_curves(results, runs))
    else:
        panels.note("No run was stopped early here. With --search halving, its rungs show below.")
