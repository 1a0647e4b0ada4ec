"""What `certify`, `audit` or `regress` found, in the command's own words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from boundlab.dashboards import panels
from boundlab.models.results import Result
from boundlab.models.results.page import result_page
from boundlab.models.results.regression import RegressionResult
from study.reports.result import brackets, claims, tried
from study.results import Results
from study.tracking.records import Logged

_MOST_CLAIMS = 6  # in an overview


def lead(account: Result, *, brief: bool = False) -> None:
    """Draw the promise, and all that must be read with it."""
    claims = list(account.sentences[:_MOST_CLAIMS] if brief else account.sentences)
    claims += [f"And {len(account.sentences) - len(claims)} more."] * (len(claims) < len(account.sentences))
    panels.promise(account.promise, claims)
    for alarm in account.alarms:
        panels.notice(alarm, "error")
    for finding in () if brief else account.findings:
        panels.notice(finding, "info")
    panels.warnings(account.warnings)


def show(results: Results, run: Logged, result: Mapping[str, Any]) -> None:
    """Draw a result's page, down to what was tried."""
    summary, data = result["summary"], result["data"]
    account = Result.logged(**result)
    panels.title(account.title, data["name"])
    lead(account)
    panels.download("Report, as HTML", "report.html", lambda: result_page(account))
    if "claims" in summary:
        panels.picture(claims(account.proved))
    elif isinstance(account, RegressionResult):
        panels.picture(brackets(account))
    left, right = st.columns(2)
    with left:
        if account.figures:
            cells = pd.DataFrame(account.figures, columns=["Figure", "Value", "Remark"])
            panels.small_table("How it compares", "figures", cells, account.footnote or None)
        with st.card("What it assumes"):
            panels.note(" ".join(account.assumptions))
    with right, st.card("The data"):
        for name, value in account.facts.items():
            panels.note(f"{name}: {value}")
        for note in data.get("notes", []):
            panels.note(note)
    if len(cells := tried(results, run, summary)):
        panels.small_table("What was tried", "tried", cells)
