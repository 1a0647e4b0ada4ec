"""The certificates of a study on one data set, and the runs behind them."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from boundlab.bounds.promise import separately
from boundlab.dashboards import panels, url
from boundlab.dashboards.crowd import MARKERS_IN_A_CROWD, Scatter
from boundlab.dashboards.filters import filtered
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import NothingToShowError, Scope, choose_scope, choose_study
from study.families.metrics import present
from study.reports import names
from study.reports.pnn import AXES, certificates
from study.reports.result import told
from study.reports.run import promise_of
from study.reports.settings import weightiest
from study.results import metrics_of
from study.tracking.records import Experiment

_BOUNDS = {"certificate": "Pays for choosing", "certificate_single": "Single run (the paper's)"}
_HEADLINES = {
    "test_error": "Its test error",
    "holdout_bound": "Its hold-out bound",
    "majority_error": "Majority-class error",
}
_HINTS = {
    "few": "Click a point, or take the box or the lasso above the chart, to list only those runs.",
    "crowded": f"Drag over points to list only them. Hover works on the best {MARKERS_IN_A_CROWD}.",
    "picked": "Double-click the chart to drop the selection.",
}
SINGLE_RUN = "A single-run certificate holds only for a run named beforehand, not for the best of these."


def suits(study: Experiment) -> bool:
    return "certificate" in metrics_of(study)


def show(visit: Visit) -> None:
    missing = "No study with certificates has run here. This one takes about two minutes."
    scope = choose_scope(choose_study(visit, suits, missing, "e1 --scale laptop --data digits"))
    scope.heading()
    runs = filtered(scope)
    own = [name for name in scope.results.own if np.isfinite(runs[name]).any()]
    bounds = [*present(runs, _BOUNDS), *own]
    if "certificate" not in bounds:
        raise NothingToShowError(
            "None of these runs has a certificate yet. What matters compares them by their other results."
        )
    runs = runs.dropna(subset="certificate")
    varied = scope.results.varied(scope.finished())
    _headline(scope, runs)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            hidden = {"label_visibility": "collapsed"}
            labels = {name: _BOUNDS.get(name) or panels.literal(names.plain(name)) for name in bounds}
            bound = url.choice(st.segmented_control, "Certificate", "bound", labels, required=True, **hidden)
            colours = {name: f"Colour by {names.plain(name).lower()}" for name in varied}
            default = "prior_scale" if "prior_scale" in colours else None
            choose = partial(url.choice, st.selectbox, width=270, label_visibility="collapsed")
            colour = choose("Colour by", "colour", colours, default) if colours else None
            log = url.log_switch(default=True)
        if bound == "certificate_single":
            panels.notice(SINGLE_RUN, "warning")
        if lost := (~np.isfinite(runs[bound])).sum():
            panels.note(f"{lost:,} runs have no finite {bound}, and are left out.")
        runs = scope.results.metrics.ranked(runs[np.isfinite(runs[bound])], bound)
        picture = certificates(runs, bound, colour, log=log)
        describe = partial(names.lines, measures=[bound, *present(runs, AXES)], settings=varied)
        scatter = Scatter(picture, runs, describe) if picture.panels else None
        columns = present(runs, ["test_error", "kl", "holdout_bound", *_BOUNDS])
        _explore(scope, runs, scatter, [bound, *own, *weightiest(runs, varied, bound), *columns])


def _headline(scope: Scope, runs: pd.DataFrame) -> None:
    best = runs.loc[runs["certificate"].idxmin()]
    labels = {"certificate": "Best certificate"} | _HEADLINES
    panels.figures({labels[n]: names.measure_text(n, best[n]) for n in labels if pd.notna(best.get(n))})
    counts = scope.results.tally(scope.scale, scope.dataset)
    rest = " and ".join(
        f"{counts[word]:,} {word}" for word in ("failed", "pruned", "not run") if counts[word]
    )
    confidence, why = scope.results.best_of(scope.dataset)
    said = [f"Showing {len(runs):,} of {counts.total():,} runs{f'; {rest}' if rest else ''}."]
    if not told(scope.results, runs):  # or the heading has each command's own promise
        said.append(promise_of(best, confidence))
    if (priors := best.get("priors_tried", 1)) > 1:
        said.append(f"The best certificate pays for choosing among {priors:,.0f} priors.")
    panels.note(" ".join([*said, why or separately(confidence)]))
    scope.warn(best)


@st.fragment  # a selection redraws only this, from the same runs, so that newer runs cannot undo it
def _explore(scope: Scope, runs: pd.DataFrame, scatter: Scatter | None, columns: list[str]) -> None:
    picked, hint = set(), ""
    if scatter:
        picked = scatter.picked(panels.plot("certificates", scatter.figure, selectable=scatter.key).selection)
        hint = _HINTS["picked" if picked else "crowded" if scatter.crowded else "few"]
    listed = runs[runs.index.isin(picked)] if picked else runs
    with st.container(horizontal=True, vertical_alignment="center"):
        panels.note(hint)
        best = "Open the best selected run" if picked else "Open the best run"
        label = "Open this run" if len(listed) == 1 else best
        url.link("run", label, **scope.parameters, run=listed["run_id"].iloc[0])
    count = f"{len(listed):,} {'selected ' * bool(picked)}run{'s' * (len(listed) > 1)}"
    panels.runs_table(count + ", best first" * (len(listed) > 1), listed, columns, scope.parameters)
