"""Figures, charts and tables in cards. Each chart and table can be downloaded."""

import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from boundlab.dashboards import measures, names, url
from study.reports.render.text import cell_texts, to_csv
from study.results import metric

_ROW = 33  # pixels


def figures(values: Mapping[str, str]) -> None:
    """Draw a row of large numbers."""
    for place, (label, value) in zip(st.columns(len(values) or 1), values.items(), strict=False):
        place.metric(label, value, border=True)


def download(label: str, file_name: str, content: Callable[[], str | bytes]) -> None:
    """Offer a file, which is made only if someone asks for it."""
    look: dict[str, Any] = {"icon": ":material/download:", "type": "tertiary", "on_click": "ignore"}
    st.download_button(label, content, file_name, key=f"download-{file_name}", **look)


def plot(name: str, figure: go.Figure, *, selectable: str = "") -> Any:
    """Draw a chart, with a button that saves it as NAME.png.

    A selection lasts while `selectable` is the same.
    """
    tools = ["select2d", "lasso2d", "zoom2d", "resetScale2d"] if selectable else []
    config = {
        "displaylogo": False,
        "displayModeBar": True,
        "modeBarButtons": [[*tools, "toImage"]],
        "toImageButtonOptions": {"filename": name, "scale": 3},
    }
    if selectable:
        return st.plotly_chart(figure, key=f"{name}-{selectable}", config=config, on_select="rerun")
    return st.plotly_chart(figure, key=name, config=config)


def chart(title: str, name: str, figure: go.Figure, caption: str | None = None) -> None:
    """Draw a chart in a card. The title and the caption are Markdown."""
    with st.card(title, caption=caption):
        plot(name, figure)


def html_table(cells: pd.DataFrame, links: Sequence[str | None] = ()) -> None:
    """Draw a small table whole. Each row may end with a link to a run."""
    header, *rows = cell_texts(cells)
    prose = [
        any(re.search("[a-z]{2} [a-z0-9.]+,? ", cell) for cell in column[1:])
        for column in zip(header, *rows, strict=True)
    ]
    ends = [f'<td><a href="{escape(to)}" target="_self">Open</a></td>' if to else "<td></td>" for to in links]
    lines = [_line(header, "th", prose) + "<th></th>" * bool(ends)]
    for row, end in zip(rows, ends or [""] * len(rows), strict=True):
        lines.append(
            _line(row, "th" if row[0] == header[0] else "td", prose) + end
        )  # a wide table repeats its header
    st.html(f'<div class="table"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>')


def _line(cells: Sequence[str], tag: str, prose: Sequence[bool]) -> str:
    asides = (re.sub(r" (\([-+\d.,e ]+\))", r" <small>\1</small>", escape(cell)) for cell in cells)
    asides = (re.sub(r"(?<=\w{3}_)(?=\w{3})", "<wbr>", cell) if len(cell) > 24 else cell for cell in asides)
    return "".join(
        f"<{tag}{' class=prose' * wordy}>{cell}</{tag}>" for cell, wordy in zip(asides, prose, strict=True)
    )


def small_table(title: str, name: str, cells: pd.DataFrame, caption: str | None = None) -> None:
    """Draw a small table in a card."""
    with (card := st.card(title, caption=caption)).header_extras:
        download("CSV", f"{name}.csv", lambda: to_csv(cells))
    with card:
        html_table(cells)


def runs_table(title: str, runs: pd.DataFrame, columns: Sequence[str], parameters: Mapping[str, str]) -> None:
    """List runs, each with a link to its page. The download has every column and every digit."""
    shown = pd.DataFrame({name: measures.as_shown(runs[name]) for name in dict.fromkeys(columns)})
    config: dict[str, Any] = {"run_id": st.column_config.LinkColumn("Run", display_text="Open", width=60)}
    for name in shown:
        if metric(name).rate:
            shown[name], config[name] = (
                100 * shown[name],
                st.column_config.NumberColumn(names.plain(name), format="%.2f%%"),
            )
        elif names.is_numeric(shown[name]):
            fixed = measures.measure_text(name, 0.5) == "0.5000"
            style = "%.4f" if fixed else "%d" if shown[name].dtype.kind == "i" else "%.4g"
            config[name] = st.column_config.NumberColumn(names.plain(name), format=style)
        else:
            shown[name], config[name] = names.levels(shown[name]).astype(str), names.plain(name)
    shown.insert(0, "run_id", url.address("run", **parameters) + "&run=" + runs["run_id"])
    with (card := st.card(title, key="runs")).header_extras:
        download("CSV", "runs.csv", lambda: to_csv(runs))
    height = _ROW * (min(len(runs), 10) + 1) + 3
    card.dataframe(
        shown,
        column_config=config,
        hide_index=True,
        lazy=True,
        height=height,
        row_height=_ROW,
        placeholder="",
    )
