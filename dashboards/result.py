"""What a command found, in its own words."""

import streamlit as st

from boundlab.dashboards import panels
from boundlab.models.results import Result
from boundlab.models.results.page import result_page
from study.reports.result import tried
from study.results import Results
from study.tracking.records import Logged

_MOST_CLAIMS = 6  # in an overview


def lead(result: Result) -> None:
    """Draw the promise in brief, and all that must be read with it."""
    if result.alarms:
        panels.notice(" ".join(result.alarms), "error")
    sentences = list(result.sentences)
    if len(sentences) > _MOST_CLAIMS:
        sentences[_MOST_CLAIMS:] = [f"And {len(sentences) - _MOST_CLAIMS} more."]
    panels.promise(result.promise, sentences)
    for condition in result.conditions:
        panels.notice(condition)
    panels.warnings(result.warnings)


def show(results: Results, run: Logged, result: Result) -> None:
    """Draw a result's page, down to what was tried."""
    with st.container(horizontal_alignment="right"):
        panels.download("Report, as HTML", "report.html", lambda: result_page(result))
    st.html(result_page(result, whole=False))
    if len(cells := tried(results, run, result)):
        panels.small_table("What was tried", "tried", cells)
