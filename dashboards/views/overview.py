"""Every study: how far it is, what failed, and its best run on each data set."""

from html import escape

import pandas as pd
import streamlit as st

from boundlab.bounds.promise import confidence_text
from boundlab.dashboards import panels, result, url
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import ALL_FAILED, NONE_YET, failures
from boundlab.dashboards.views import certificates, gp
from study.reports import names
from study.reports.accounts import account_of
from study.reports.render.text import to_csv
from study.results import Results
from study.tracking.records import Experiment, Logged, result_of


def show(visit: Visit) -> None:
    panels.title("Studies", "This page keeps up while they run")
    with st.spinner("Reading the runs"):
        studies = [(study, visit.results(name)) for name, study in visit.studies().items()]
    counts = [_counts(results, scale) for _, results in studies for scale in results.scales]
    totals = {
        label: f"{sum(count[i] for count in counts):,}"
        for i, label in enumerate(["Runs finished", "Failed", "Not run"])
    }
    panels.figures({"Studies": str(len(studies))} | totals)
    for study, results in studies:
        told = [run for run in results.logged.values() if run.has_result] if results.is_of_commands else []
        for scale in results.scales:
            with st.container(border=True):
                _command(results, told) if told else _study(study, results, scale)


def _counts(results: Results, scale: str) -> tuple[int, int, int]:
    """Count the runs that have finished, have failed, and are declared but have not run."""
    status = results.runs.loc[results.runs["scale"] == scale, "status"]
    failed = int((status == "failed").sum())
    return len(status) - failed, failed, max(0, sum(results.planned[scale].values()) - len(status))


def _command(results: Results, told: list[Logged]) -> None:
    """Show the latest result of a command, since a table of its trials would hide what it found."""
    latest = max(told, key=lambda run: run.started)
    found, (about, account) = result_of(latest) or {}, st.columns([2, 5], gap="large")
    with about:
        count = f"The latest of {len(told)} results" if told[1:] else results.name
        st.html(
            f'<div class="study"><h2>{escape(results.title)}</h2><p class="note">{escape(count)}</p></div>'
        )
        url.link("run", "Open", study=results.name, run=latest.id)
    with account:
        result.lead(account_of(found["kind"], found["summary"]), brief=True)


def _study(study: Experiment, results: Results, scale: str) -> None:
    finished, failed, waiting = _counts(results, scale)
    total, name = finished + failed + waiting, f"{results.name}-{scale}"
    runs = results.metrics.with_ratios(results.runs[results.runs["scale"] == scale])
    best, links, warnings = _best(results, scale, runs[runs["status"] == "finished"])
    about, table = st.columns([2, 5], gap="large")
    with about:
        tally = f"{finished:,} of {total:,} runs finished" + (f", {failed:,} failed" if failed else "")
        if pruned := int((runs["status"] == "pruned").sum()):
            tally += f" ({pruned:,} of them pruned)"
        kind = f"{results.name} · {results.family}{results.at(scale)}"
        st.html(
            f'<div class="study"><h2>{escape(results.title)}</h2>'
            f'<p class="note">{escape(kind)}</p>'
            f'<div class="progress"><div class="finished" style="width:{finished / (total or 1):.2%}"></div>'
            f'<div class="failed" style="width:{failed / (total or 1):.2%}"></div></div>{tally}</div>'
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            certified = certificates.suits(study) and runs.get("certificate", pd.Series()).count() > 1
            route = "gp" if gp.suits(study) else "certificates" if certified else "settings"
            url.link(route, "Explore", study=results.name, scale=scale)
            if finished:
                panels.download("CSV", f"{name}-best.csv", lambda: to_csv(best))
            if failed:
                panels.download("Failures", f"{name}-failures.csv", lambda: to_csv(failures(runs)))
    with table:
        if finished:
            panels.html_table(best, links)
        panels.warnings(warnings)
        if failed:
            panels.html_table(failures(runs))
        if not finished:
            panels.notice(ALL_FAILED if failed else NONE_YET, "warning" if failed else "info")


def _best(
    results: Results, scale: str, runs: pd.DataFrame
) -> tuple[pd.DataFrame, list[str | None], list[str]]:
    columns, rows, links = results.metrics.headlines(runs), [], list[str | None]()
    certified, warnings = "certificate" in columns, list[str]()
    for dataset in sorted({*results.planned[scale], *runs["dataset"]}):
        own = runs[runs["dataset"] == dataset]
        row = {"Data set": dataset, "Runs": f"{len(own):,}"}
        links.append(None)
        if len(own):
            run = results.metrics.ranked(own).iloc[0]
            row |= {names.plain(name): names.measure_text(name, run[name]) for name in columns}
            if certified:
                confidence, why = results.best_of(dataset)
                row["Confidence"] = confidence_text(confidence) if pd.notna(run["certificate"]) else ""
                warnings += filter(None, [why])
            warnings += [f"{dataset}: {warning}" for warning in run["warnings"].splitlines()]
            links[-1] = url.address("run", study=results.name, run=run["run_id"])
        rows.append(row)
    return pd.DataFrame(rows).rename(columns={"Certificate": "Best certificate"}), links, warnings
