"""One run: why its result is what it is, and how to get it again."""

import pandas as pd
import streamlit as st

from boundlab.bounds import Certificate
from boundlab.bounds.promise import percent, promise, separately
from boundlab.dashboards import anatomy, measures, names, panels, result, text, url
from boundlab.dashboards.charts import gp as gp_charts
from boundlab.dashboards.charts import run as charts
from boundlab.dashboards.live import Visit
from boundlab.dashboards.repeat import repeat_command
from boundlab.dashboards.scope import choose_run, choose_scope_of_run, choose_study
from boundlab.dashboards.views.gp import FIT_CAPTION
from study.reports.accounts import Account
from study.reports.render.text import to_csv
from study.results import Results
from study.tracking.links import LOCAL_UI, run_link, served_ui, ui_command
from study.tracking.records import Experiment, Logged, result_of

TITLE = "A run"
_MULTIPLES = ("0.5", "1", "2", "4", "10", "100")
_CONFIDENCES = ("0.8", "0.9", "0.95", "0.99", "0.999")


def suits(study: Experiment) -> bool:
    return True


def show(visit: Visit) -> None:
    results = choose_study(visit, suits, "No study has run here.", "e1")
    scope = choose_scope_of_run(results)
    runs = choose_run(results, scope.runs)
    run = runs.iloc[0]
    logged = results.logged[run["run_id"]]
    if found := result_of(logged):
        result.show(results, logged, found)
        if found["kind"] == "classification":
            _certificate(run, results.best_of(scope.dataset)[1])
        _repeat(visit, results, logged)
        return
    text.title(f"Run {logged.id[:8]}", f"{results.title} · {scope.about}")
    if pd.notna(run.get("certificate")):
        result.lead(Account("", promise(run["certificate"], results.confidence(run))))
    if run["status"] == "failed":
        text.notice(f"This run failed: {run['failure']}", "error")
        if isinstance(trace := run.get("traceback"), str) and trace:
            st.code(trace, None)
    elif run["status"] == "pruned":
        text.notice(f"Halving stopped this run after step {run['rung']:.0f}, so it has no result.")
    else:
        panels.figures(
            {names.plain(n): measures.measure_text(n, run[n]) for n in results.metrics.headlines(runs)}
        )
    for warning in run["warnings"].splitlines():
        text.notice(warning, "warning")
    if pd.notna(run.get("certificate")):
        rivals = f"The hold-out bound is that of the prior's mean. {separately(results.confidence(run))}"
        _certificate(run, f"{rivals} {results.best_of(scope.dataset)[1]}")
    curves = results.library.curves(logged.id)
    if f"{gp_charts.SKETCH}x" in curves:
        panels.chart("The fit", "fit", gp_charts.fit(curves, logged), FIT_CAPTION)
    if drawn := charts.course(curves):
        panels.chart("Training", "training", charts.training({"": drawn}))
    url.link("compare", "Compare with another run", **scope.parameters, run=logged.id)
    _repeat(visit, results, logged)
    left, right = st.columns(2)
    with left:
        settings = [(names.plain(n), n, names.value_text(v)) for n, v in sorted(logged.settings.items())]
        panels.small_table(
            "Settings", "settings", pd.DataFrame(settings, columns=["Setting", "Key", "Value"])
        )
    with right:
        values = [
            (names.plain(n), n, measures.measure_text(n, v))
            for n, v in sorted(logged.metrics.items())
            if "_at_" not in n
        ]
        panels.small_table("Results", "results", pd.DataFrame(values, columns=["Result", "Column", "Value"]))


def _repeat(visit: Visit, results: Results, logged: Logged) -> None:
    with st.card("Repeat it"):
        command, caveat = repeat_command(results, logged)
        if command:
            st.code(command, None, wrap_lines=True)
        text.note(caveat)
        _mlflow(visit, visit.studies()[results.name], logged.id)


def _certificate(run: pd.Series, remark: str) -> None:
    evidence = anatomy.evidence_of(run)
    totals = anatomy.running_totals(evidence) if evidence else {}
    text.note(remark)
    left, right = st.columns(2) if evidence else (st.container(), None)
    caption = "Each term adds to those above it."
    with (
        left,
        (
            card := st.card(
                "The certificate, taken apart" if evidence else "The certificate",
                caption=caption if evidence else None,
            )
        ),
    ):
        panels.plot("certificate-parts", charts.parts(totals, run))
        if totals:
            cells = pd.DataFrame({"term": list(totals), "running_total": list(totals.values())})
            with card.header_extras:
                panels.download("CSV", "certificate-parts.csv", lambda: to_csv(cells))
    if evidence and right:
        with (
            right,
            st.card("What if", caption="Not a certificate: it assumes the same sampled error and KL."),
        ):
            _what_if(evidence)


def _what_if(evidence: Certificate) -> None:
    first, second, third = st.columns([3, 3, 4], vertical_alignment="center")
    counts = {multiple: max(1, round(float(multiple) * evidence.n_cert)) for multiple in _MULTIPLES}
    labels = {multiple: f"{count:,} ({multiple}x)" for multiple, count in counts.items()}
    rows = counts[url.choice(first.selectbox, "Certification rows", "rows", labels, "2")]
    levels = {"own": f"{100 * evidence.confidence:.6g}% (own)"} | {
        level: f"{100 * float(level):g}%" for level in _CONFIDENCES
    }
    level = url.choice(second.selectbox, "Confidence", "confidence", levels)
    confidence = None if level == "own" else float(level)
    third.metric("What-if, no certificate", percent(anatomy.what_if(evidence, rows, confidence)))
    panels.plot("what-if", charts.what_ifs(evidence, rows, confidence))


def _mlflow(visit: Visit, study: Experiment, run_id: str) -> None:
    ui = visit.mlflow_ui or served_ui(visit.out)
    with st.container(horizontal=True):
        st.link_button(
            "Open in MLflow", run_link(ui or LOCAL_UI, study.id, run_id), icon=":material/open_in_new:"
        )
        if not ui:
            st.popover("Start the MLflow UI first", type="tertiary").code(
                ui_command(visit.out, "python"), "bash", wrap_lines=True
            )
