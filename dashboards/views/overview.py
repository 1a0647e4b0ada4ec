"""Every study: how far it is, what failed, and its best run on each data set."""

from collections import Counter
from html import escape

import pandas as pd
import streamlit as st

from boundlab.dashboards import panels, result, url
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import ALL_FAILED, NONE_YET, failure_links
from boundlab.dashboards.views import certificates, gp
from boundlab.models.results import Result
from study.reports.best import winners
from study.reports.render.text import to_csv
from study.reports.result import told
from study.reports.search import failures
from study.results import Results
from study.tracking.records import Experiment

_ENDS = ("finished", "pruned", "failed")


def show(visit: Visit) -> None:
    panels.title("Studies", "This page keeps up while they run")
    with st.spinner("Reading the runs"):
        studies = [(study, visit.results(name)) for name, study in visit.studies().items()]
    counts = sum((results.tally(scale) for _, results in studies for scale in results.scales), Counter[str]())
    words = {"Runs finished": "finished", "Stopped early": "pruned", "Failed": "failed", "Not run": "not run"}
    totals = {label: counts[word] for label, word in words.items()}
    panels.figures({label: f"{count:,}" for label, count in ({"Studies": len(studies)} | totals).items()})
    listed = [(study, results, told(results, results.runs)) for study, results in studies]
    for study, results, found in sorted(listed, key=lambda each: not _is_alarmed(each[2])):
        for scale in results.scales:
            with st.container(border=True):
                _command(results, found) if found else _study(study, results, scale)


def _is_alarmed(found: dict[str, Result]) -> bool:
    return bool(found and next(iter(found.values())).alarms)


def _command(results: Results, found: dict[str, Result]) -> None:
    """Show the latest result of a command, since a table of its trials would hide what it found."""
    latest, (about, account) = next(iter(found)), st.columns([2, 5], gap="large")
    with about:
        count = f" · the latest of {len(found)} results" if len(found) > 1 else ""
        st.html(f'<div class="study"><h2>{escape(found[latest].title)}</h2></div>')
        panels.note(results.name + count)
        url.link("run", "Open", study=results.name, run=latest)
    with account:
        result.lead(found[latest])


def _study(study: Experiment, results: Results, scale: str) -> None:
    counts, runs = results.tally(scale), results.runs[results.runs["scale"] == scale]
    finished, failed, total = counts["finished"], counts["failed"], counts.total()
    name = f"{results.name}-{scale}"
    best, warnings = winners(results, scale)
    about, table = st.columns([2, 5], gap="large")
    with about:
        said = f"{finished:,} of {total:,} runs finished" + (f", {failed:,} failed" if failed else "")
        said += f", {counts['pruned']:,} stopped early" if counts["pruned"] else ""
        bars = (f'<div class="{w}" style="width:{counts[w] / (total or 1):.2%}"></div>' for w in _ENDS)
        kind = f"{results.name} · {results.family}{results.at(scale)}"
        st.html(
            f'<div class="study"><h2>{escape(results.title)}</h2>'
            f'<p class="note">{escape(kind)}</p>'
            f'<div class="progress">{"".join(bars)}</div>{said}</div>'
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            certified = certificates.suits(study) and runs.get("certificate", pd.Series()).count() > 1
            route = "gp" if gp.suits(study) else "certificates" if certified else "settings"
            route = "search" if finished < 2 and (failed or counts["pruned"]) else route
            url.link(route, "Explore", study=results.name, scale=scale)
            if finished:
                panels.download("CSV", f"{name}-best.csv", lambda: to_csv(best))
            if failed:
                panels.download("Failures", f"{name}-failures.csv", lambda: to_csv(failures(runs)))
    with table:
        if finished:
            panels.html_table(
                best, [run and url.address("run", study=results.name, run=run) for run in best.index]
            )
        panels.warnings(warnings)
        if failed:
            panels.html_table(failures(runs), failure_links(runs))
        if not finished:
            panels.notice(ALL_FAILED if failed else NONE_YET, "warning" if failed else "info")
