"""Which settings matter, how, and what to try next."""

import pandas as pd
import streamlit as st

from boundlab.dashboards import names, panels, text, url
from boundlab.dashboards.advice import suggestion
from boundlab.dashboards.charts import settings as charts
from boundlab.dashboards.charts.parallel import parallel
from boundlab.dashboards.filters import filtered
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import NothingToShowError, Scope, choose_scope, choose_study
from boundlab.dashboards.views.certificates import SINGLE_RUN
from study.reports.importance import importances
from study.results import family_of
from study.tracking.records import Experiment

TITLE = "What matters"


def suits(study: Experiment) -> bool:
    return True


def show(visit: Visit) -> None:
    scope = choose_scope(choose_study(visit, suits, "No study has run here.", "e1"))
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
        text.notice("A run that is chosen by its test result is no longer tested fairly by it.", "warning")
    elif measure == "certificate_single":
        text.notice(SINGLE_RUN, "warning")
    runs = metrics.ranked(runs.dropna(subset=measure), measure)
    settings = scope.results.varied(runs)
    if not settings:
        raise NothingToShowError(
            "These runs have the same settings. Loosen the filters, or vary one with --set."
        )
    if too_few := len(runs) < 2 * len(settings):
        text.notice(f"{len(runs)} runs are too few to tell {len(settings)} settings apart.", "warning")
    left, right = st.columns([1, 2])
    with right:
        caption = "Over all runs with that value, whatever their other settings."
        panels.chart(
            "The effect of each",
            "effects",
            charts.effects(runs, settings, metrics[measure], log=log),
            caption,
        )
    with left, st.card("Importance", caption="Optuna's fANOVA, one setting at a time."):
        weigh = st.cache_data(max_entries=64, show_spinner="Weighing the settings")(importances)
        if shares := weigh(runs[[*settings, measure]], settings, measure):
            panels.plot("importance", charts.importance(shares, charts.effects_height(settings)))
        else:
            text.note("Every run has the same result, so no setting matters.")
    if shares and not too_few:
        _advice(scope, runs, shares, measure)
    order = list(shares or settings)[::-1]
    caption = "A line for each run, with the settings that matter most nearest to its result."
    panels.chart("All settings at once", "parallel", parallel(runs, order, measure), caption)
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
