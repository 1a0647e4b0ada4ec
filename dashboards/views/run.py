"""One run: why its result is what it is, and how to get it again. And two runs side by side."""

import pandas as pd
import streamlit as st

from boundlab.bounds import Certificate
from boundlab.bounds.promise import percent, separately
from boundlab.dashboards import chart, panels, result, url
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import NothingToShowError, choose_run, choose_scope_of_run, choose_study
from study.reports import names
from study.reports import run as anatomy
from study.reports.gp_figures import fit
from study.reports.render.text import to_csv
from study.reports.result import told
from study.reports.search import last_rungs
from study.results import Results, family_of
from study.tracking.links import LOCAL_UI, run_link, served_ui, ui_command
from study.tracking.records import Experiment, Logged

_MULTIPLES = ("0.5", "1", "2", "4", "10", "100")
_CONFIDENCES = ("0.8", "0.9", "0.95", "0.99", "0.999")


def show(visit: Visit) -> None:
    results = choose_study(visit)
    scope = choose_scope_of_run(results)
    runs = choose_run(results, scope.runs)
    run = runs.iloc[0]
    logged = results.logged[run["run_id"]]
    if found := told(results, runs):
        result.show(results, logged, found[logged.id])
        if anatomy.evidence_of(run):
            _certificate(results, run, results.best_of(scope.dataset)[1])
        _repeat(visit, results, logged)
        return
    panels.title(f"Run {logged.id[:8]}", f"{results.title} · {scope.about}")
    if pd.notna(run.get("certificate")):
        panels.promise(anatomy.promise_of(run, results.confidence(run)))
    if run["status"] == "failed":
        panels.notice(f"This run failed: {run['failure']}", "error")
        if isinstance(trace := run.get("traceback"), str) and trace:
            st.code(trace, None)
    elif run["status"] == "pruned":
        panels.notice(
            f"Halving stopped this run at the rung “{last_rungs(results, runs).item()}”, so it has no result."
        )
    else:
        panels.headlines(run, results.metrics.headlines(runs))
    panels.warnings(run["warnings"].splitlines())
    if pd.notna(run.get("certificate")):
        rivals = f"The hold-out bound is that of the prior's mean. {separately(results.confidence(run))}"
        _certificate(results, run, f"{rivals} {results.best_of(scope.dataset)[1]}")
    curves = results.library.curves(logged.id)
    panels.picture(fit(curves, logged), 420)
    panels.picture(anatomy.training({"": curves}))
    url.link("compare", "Compare with another run", **scope.parameters, run=logged.id)
    _repeat(visit, results, logged)
    idle = family_of(results.family).settings.idle(logged.settings)
    settings = [(n, names.value_text(v)) for n, v in sorted(logged.settings.items()) if n not in idle]
    values = [(n, names.measure_text(n, run[n])) for n in sorted(logged.metrics) if "_at_" not in n]
    for place, (kind, rows) in zip(st.columns(2), [("Setting", settings), ("Result", values)], strict=True):
        cells = pd.DataFrame([(names.plain(n), n, text) for n, text in rows], columns=[kind, "Key", "Value"])
        with place:
            panels.small_table(f"{kind}s", f"{kind.lower()}s", cells)


def show_two(visit: Visit) -> None:
    results = choose_study(visit)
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
            panels.notice(f"Run {label} is {run['status']}. {run['failure'] or ''}", "warning")
    scope.warn(first, second)
    left, right = st.columns(2)
    with left:
        differing = results.varied(both)
        cells = {label: [names.value_text(run[name]) for name in differing] for label, run in runs.items()}
        caption = f"The other {len(results.settings) - len(differing)} are the same."
        table = pd.DataFrame({"Setting": map(names.plain, differing), **cells})
        panels.small_table("Settings that differ", "settings", table, caption)
        if len(table := anatomy.terms(runs)):
            panels.small_table("The certificates' terms", "terms", table, "Each adds to those above it.")
    with right:
        shown = list(dict.fromkeys([*results.metrics.headlines(both), *results.metrics.comparable(both)]))
        cells = {
            label: [names.measure_text(name, run[name]) for name in shown] for label, run in runs.items()
        }
        panels.small_table("Results", "results", pd.DataFrame({"Result": map(names.plain, shown), **cells}))
    curves = {label: results.library.curves(run["run_id"]) for label, run in runs.items()}
    panels.picture(anatomy.training(curves))


def _repeat(visit: Visit, results: Results, logged: Logged) -> None:
    with st.card("Repeat it"):
        command, caveat = anatomy.repeat_command(results, logged)
        if command:
            st.code(command, None, wrap_lines=True)
        panels.note(caveat)
        _mlflow(visit, visit.studies()[results.name], logged.id)


def _certificate(results: Results, run: pd.Series, remark: str) -> None:
    evidence = anatomy.evidence_of(run)
    totals = anatomy.running_totals(evidence) if evidence else {}
    panels.note(remark)
    left, right = st.columns(2) if evidence else (st.container(), None)
    with left:
        card = panels.picture(anatomy.parts(totals, run, results.own), 370)
    if evidence and right:
        cells = pd.DataFrame({"term": list(totals), "running_total": list(totals.values())})
        with card.header_extras:
            panels.download("CSV", "certificate-parts.csv", lambda: to_csv(cells))
        caption = "Not a certificate: it assumes the same sampled error and KL."
        with right, st.card("What if", caption=caption):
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
    panels.plot("what-if", chart.figure(anatomy.what_ifs(evidence, rows, confidence), 285))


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
