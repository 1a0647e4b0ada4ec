"""What `certify`, `audit` or `regress` found, in the command's own words."""

from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from boundlab.dashboards import measures, names, panels, text
from boundlab.dashboards.charts import result as charts
from study.reports.accounts import Account, account_of
from study.reports.accounts.account import data_lines
from study.reports.render.page import result_page
from study.results import Results
from study.tracking.records import Logged

_MOST_CLAIMS = 6  # in an overview


def lead(account: Account, *, brief: bool = False) -> None:
    """Draw the promise, and all that must be read with it."""
    claims = list(account.claims[:_MOST_CLAIMS] if brief else account.claims)
    claims += [f"And {len(account.claims) - len(claims)} more."] * (len(claims) < len(account.claims))
    items = "".join(f"<li>{escape(claim)}</li>" for claim in claims)
    st.html(f'<div class="promise"><p>{escape(account.promise)}</p><ul>{items}</ul></div>')
    for finding in account.findings if account.failed or not brief else ():
        text.notice(finding, "error" if account.failed else "info")
    for warning in account.warnings:
        text.notice(warning, "warning")


def show(results: Results, run: Logged, result: Mapping[str, Any]) -> None:
    """Draw a result's page, down to what was tried."""
    summary, data = result["summary"], result["data"]
    account = account_of(result["kind"], summary)
    text.title(account.title, data["name"])
    lead(account)
    panels.download("Report, as HTML", "report.html", lambda: result_page(result["kind"], summary, data))
    if "claims" in summary:
        caption = "The dot is what was measured, and the bar is where the true rate is proved to lie."
        panels.chart("The claims", "claims", charts.claims(account.bars), caption)
    elif result["kind"] == "regression":
        panels.chart(
            "The bracket", "bracket", charts.brackets(summary), "Where the log marginal likelihood lies."
        )
    left, right = st.columns(2)
    with left:
        if account.figures:
            cells = pd.DataFrame(account.figures, columns=["Figure", "Value", "Remark"])
            panels.small_table("How it compares", "figures", cells, account.footnote or None)
        with st.card("What it assumes"):
            text.note(" ".join(account.assumptions))
    with right, st.card("The data"):
        for name, value in data_lines(data):
            text.note(f"{name}: {value}")
        for note in data.get("notes", []):
            text.note(note)
    if len(tried := _tried(results, run, summary)):
        panels.small_table("What was tried", "tried", tried)


def _tried(results: Results, run: Logged, summary: Mapping[str, Any]) -> pd.DataFrame:
    if kernels := summary.get("kernels_tried"):
        lower = [measures.measure_text("lml_lower", each["lower"]) for each in kernels]
        chosen = ["yes"] + [""] * (len(kernels) - 1)
        return pd.DataFrame(
            {"Kernel": [k["kernel"] for k in kernels], "Score on a sample": lower, "Chosen": chosen}
        )
    search = run.tags["key"].partition("-")[0]
    trials = [t for t in results.logged.values() if t.tags["key"].startswith(search) and t is not run]
    rows = []
    for trial in sorted(trials, key=lambda trial: trial.metrics.get("validation_loss", float("inf"))):
        recipe = {name: value for name, value in trial.settings.items() if name not in ("dataset", "seed")}
        rows.append(
            {
                "Model": recipe["kind"],
                "Validation error": measures.measure_text(
                    "validation_error", trial.metrics.get("validation_error")
                )
                or "failed",
                "In the vote": "yes" * (recipe in summary.get("members", [])),
                "Settings": ", ".join(
                    f"{name} {names.brief(value)}" for name, value in recipe.items() if name != "kind"
                ),
            }
        )
    return pd.DataFrame(rows)
