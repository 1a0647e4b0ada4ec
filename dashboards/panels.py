"""What pages are made of: words, figures, charts and tables. Each chart and table can be downloaded.

The user's text goes out as escaped HTML, since Streamlit's Markdown has many tricks.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from boundlab.dashboards import chart, url
from study.reports import names
from study.reports.picture import Picture
from study.reports.render.text import cell_texts, to_csv
from study.results import metric

_ROW, _LETTER, _MARGIN = 33, 6, 34  # pixels
_WIDE = 8  # columns


def title(text: str, beside: str = "") -> None:
    """Draw a page's title."""
    st.html(f'<div class="title"><h1>{escape(text)}</h1><span>{escape(beside)}</span></div>')


def note(text: str) -> None:
    """Draw a quiet remark."""
    st.html(f'<p class="note">{escape(text)}</p>')


def notice(text: str, kind: str = "info") -> None:
    """Draw an `info`, a `warning` or an `error`."""
    st.html(f'<p class="notice {kind}" role="status">{escape(text)}</p>')


def promise(text: str, claims: Iterable[str] = ()) -> None:
    """Draw a page's main sentence, with a list that completes it."""
    items = "".join(f"<li>{escape(claim)}</li>" for claim in claims)
    st.html(f'<div class="promise"><p>{escape(text)}</p><ul>{items}</ul></div>')


def literal(text: str) -> str:
    """Return Markdown that a widget's label shows as exactly this text, in a code span where it needs one.

    Escapes are not enough: emoji codes and bare addresses are recognised after they have been undone.
    """
    text = " ".join(text.split())
    word = r"[^\W_](?:[^\W_]|[ ,;'/%()=-]|[.:](?= |$)|_(?=[^\W_])|(?<=\d)\.(?=\d))*"
    if re.fullmatch(word, text) and "--" not in text:
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def warnings(lines: Iterable[str]) -> None:
    """Draw each warning once."""
    for line in dict.fromkeys(lines):
        notice(line, "warning")


def headlines(run: pd.Series, columns: Iterable[str]) -> None:
    """Draw some of a run's results as large numbers."""
    figures({names.plain(name): names.measure_text(name, run[name]) for name in columns})


def figures(values: Mapping[str, str]) -> None:
    """Draw a row of large numbers."""
    for place, (label, value) in zip(st.columns(len(values) or 1), values.items(), strict=False):
        place.metric(label, value, border=True)


def download(label: str, file_name: str, content: Callable[[], str | bytes]) -> None:
    """Offer a file, which is made only if someone asks for it."""
    look: dict[str, Any] = {"icon": ":material/download:", "type": "tertiary", "on_click": "ignore"}
    st.download_button(label, content, file_name, key=f"download-{file_name}", **look)


def plot(name: str, figure: go.Figure, *, selectable: str = "") -> Any:
    """Draw a chart that can be saved as NAME.png. A selection lasts while `selectable` is the same."""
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


def picture(described: Picture, height: int | None = None) -> Any:
    """Draw a picture, if it has panels, in a card, and return that. Its title and caption are Markdown."""
    if not described.panels:
        return None
    with (card := st.card(described.title, caption=described.caption or None)):
        plot(described.name, chart.figure(described, height))
    return card


def html_table(cells: pd.DataFrame, links: Sequence[str] = ()) -> None:
    """Draw a small table whole. Each row may end with a link to a run."""
    header, *rows = cell_texts(cells)
    prose = [
        any(re.search("[a-z]{2} [a-z0-9.]+,? ", cell) for cell in column[1:])
        for column in zip(header, *rows, strict=True)
    ]
    ends = [f'<td><a href="{escape(to)}" target="_self">Open</a></td>' if to else "<td></td>" for to in links]
    lines = [_line(header, "th", prose) + "<th></th>" * bool(ends)]
    for row, end in zip(rows, ends or [""] * len(rows), strict=True):
        tag = "th" if row[0] == header[0] else "td"  # a wide table repeats its header
        lines.append(_line(row, tag, prose) + end)
    look = "table wide" if len(header) > _WIDE else "table"
    st.html(f'<div class="{look}"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>')


def _line(cells: Sequence[str], tag: str, prose: Sequence[bool]) -> str:
    asides = (re.sub(r" (\([-+\d.,e ]+\))", r" <small>\1</small>", escape(cell)) for cell in cells)
    asides = (re.sub(r"(?<=\w{3}_)(?=\w{3})", "<wbr>", cell) if len(cell) > 24 else cell for cell in asides)
    return "".join(
        f"<{tag}{' class=prose' * wordy}>{cell}</{tag}>" for cell, wordy in zip(asides, prose, strict=True)
    )


def small_table(
    title: str, name: str, cells: pd.DataFrame, caption: str | None = None, links: Sequence[str] = ()
) -> None:
    """Draw a small table in a card."""
    with (card := st.card(title, caption=caption)).header_extras:
        download("CSV", f"{name}.csv", lambda: to_csv(cells))
    with card:
        html_table(cells, links)


def runs_table(title: str, runs: pd.DataFrame, columns: Sequence[str], parameters: Mapping[str, str]) -> None:
    """List runs, each with a link to its page. The download has every column and every digit."""
    shown = pd.DataFrame({name: names.as_shown(runs[name]) for name in dict.fromkeys(columns)})
    config: dict[str, Any] = {"run_id": st.column_config.LinkColumn("Run", display_text="Open", width=60)}
    for name in shown:
        # Left to itself, a table keeps the widths of the one that it replaces.
        label = names.plain(name)
        width = _MARGIN + _LETTER * max(len(label), 7)
        if metric(name).rate:
            shown[name] *= 100
            config[name] = st.column_config.NumberColumn(label, format="%.2f%%", width=width)
        elif names.is_numeric(shown[name]):
            fixed = names.measure_text(name, 0.5) == "0.5000"
            style = "%.4f" if fixed else "%d" if shown[name].dtype.kind == "i" else "%.4g"
            config[name] = st.column_config.NumberColumn(label, format=style, width=width)
        else:
            shown[name] = names.levels(shown[name]).astype(str)
            longest = _MARGIN + _LETTER * min(60, int(shown[name].str.len().max()))
            config[name] = st.column_config.TextColumn(label, width=max(width, longest))
    shown.insert(0, "run_id", url.address("run", **parameters) + "&run=" + runs["run_id"])
    with (card := st.card(title, key="runs")).header_extras:
        download("CSV", "runs.csv", lambda: to_csv(runs))
    height = _ROW * (min(len(runs), 10) + 1) + 3
    card.dataframe(
        shown,
        column_config=config,
        key=f"runs-{list(shown)}",
        hide_index=True,
        lazy=True,
        height=height,
        row_height=_ROW,
        placeholder="",
    )
