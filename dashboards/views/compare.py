"""Two runs side by side."""

import pandas as pd
import streamlit as st

from boundlab.dashboards import anatomy, measures, names, panels, text
from boundlab.dashboards.charts import run as charts
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import NothingToShowError, choose_run, choose_scope_of_run, choose_study
from study.tracking.records import Experiment

TITLE = "Compare"


def suits(study: Experiment) -> bool:
    return True


def show(visit: Visit) -> None:
    results = choose_study(visit, suits, "No study has run here.", "e1")
    scope = choose_scope_of_run(results)
    scope.heading()
    if len(scope.runs) < 2:
        raise NothingToShowError("It takes two runs to compare. Run more with --set.")
    first = choose_run(results, scope.runs, "run", "Run A").iloc[0]
    second = choose_run(results, scope.runs, "other", "Run B", skip=first["run_id"]).iloc[0]
    runs = {f"{letter}: {run['run_id'][:8]}": run for letter, run in zip("AB", (first, second), strict=True)}
    both = pd.DataFrame(runs.values())
    for label, run in runs.items():
        if run["status"] != "finished":
            text.notice(f"Run {label} is {run['status']}. {run['failure'] or ''}", "warning")
    for warning in dict.fromkeys(line for lines in both["warnings"] for line in lines.splitlines()):
        text.notice(warning, "warning")
    left, right = st.columns(2)
    with left:
        differing = results.varied(both)
        cells = {label: [names.value_text(run[name]) for name in differing] for label, run in runs.items()}
        caption = f"The other {len(results.settings) - len(differing)} are the same."
        panels.small_table(
            "Settings that differ",
            "settings",
            pd.DataFrame({"Setting": map(names.plain, differing), **cells}),
            caption,
        )
        if (terms := [anatomy.evidence_of(run) for run in runs.values() if pd.notna(run.get("certificate"))])[
            1:
        ] and all(terms):
            totals = pd.DataFrame(
                {label: anatomy.running_totals(t) for label, t in zip(runs, terms, strict=True) if t}
            )
            steps = (totals - totals.ffill().shift(fill_value=0)).map("{:.2%}".format, na_action="ignore")
            panels.small_table(
                "The certificates' terms",
                "terms",
                steps.rename_axis("Term").reset_index(),
                "Each adds to those above it.",
            )
    with right:
        shown = list(dict.fromkeys([*results.metrics.headlines(both), *results.metrics.comparable(both)]))
        cells = {
            label: [measures.measure_text(name, run[name]) for name in shown] for label, run in runs.items()
        }
        panels.small_table("Results", "results", pd.DataFrame({"Result": map(names.plain, shown), **cells}))
    curves = {label: charts.course(results.library.curves(run["run_id"])) for label, run in runs.items()}
    if any(curves.values()):
        panels.chart("Training", "training", charts.training(curves))
