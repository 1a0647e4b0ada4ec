"""What `certify`, `audit` or `regress` found, in the command's own words."""

import pandas as pd
import streamlit as st

from boundlab.dashboards import panels
from boundlab.models.results import Result
from boundlab.models.results.page import result_page
from study.reports.result import conditions, pictures, tried
from study.results import Results
from study.tracking.records import Logged

_MOST_CLAIMS = 6  # in an overview


def lead(result: Result, *, brief: bool = False) -> None:
    """Draw the promise, and all that must be read with it."""
    for alarm in result.alarms:
        panels.notice(alarm, "error")
    sentences = list(result.sentences)
    if brief and len(sentences) > _MOST_CLAIMS:
        sentences[_MOST_CLAIMS:] = [f"And {len(sentences) - _MOST_CLAIMS} more."]
    panels.promise(result.promise, sentences)
    for condition in conditions(result):
        panels.notice(condition)
    panels.warnings(result.warnings)


def show(results: Results, run: Logged, result: Result) -> None:
    """Draw a result's page, down to what was tried."""
    panels.title(result.title, result.data["name"])
    lead(result)
    panels.download("Report, as HTML", "report.html", lambda: result_page(result))
    for picture in pictures(result):
        panels.picture(picture)
    left, right = st.columns(2)
    with left:
        if result.figures:
            cells = pd.DataFrame(result.figures, columns=["Figure", "Value", "Remark"])
            panels.small_table("How it compares", "figures", cells, result.footnote or None)
        with st.card("What it assumes"):
            panels.note(" ".join(result.assumptions))
    with right, st.card("The data"):
        for name, value in result.facts.items():
            panels.note(f"{name}: {value}")
        panels.note(" ".join(result.data.get("notes", [])))
    if len(cells := tried(results, run, result.summary)):
        panels.small_table("What was tried", "tried", cells)
