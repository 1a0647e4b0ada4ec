"""The paper's tables and figures as `boundlab report` writes them, beside the published values."""

from functools import lru_cache, partial

import streamlit as st

from boundlab.dashboards import panels, url
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import choose_scale, choose_study, nothing_finished
from study.reports import Table, paper, pnn
from study.reports.picture import Picture
from study.reports.render.folder import build_parts
from study.reports.render.latex import to_latex
from study.reports.render.picture import render
from study.reports.render.text import to_csv, to_markdown
from study.results import Results
from study.tracking.records import Experiment

_STUDIES = {
    "table2": "e2",
    "table3": "e3",
    "table4": "e5",
    "table5": "e4",
    "table6": "e5-cnn",
    "figure2": "e1",
    "figure3": "e2",
}
"""Each part, and the built-in study that fills it."""


def suits(study: Experiment) -> bool:
    return any(_fills(part, study) for part in _STUDIES)


def _fills(part: str, study: Experiment) -> bool:
    report = study.facts["report"] or study.facts["family"]
    return (
        report == "pnn" if part == "figure2" else report.startswith("paper." + part.removesuffix("figure3"))
    )


def show(visit: Visit) -> None:
    panels.title(
        "Beside the paper",
        "Pérez-Ortiz et al. (2021), Learning PAC-Bayes Priors for Probabilistic Neural Networks",
    )
    studies = visit.studies()
    asked = studies.get(st.query_params.get("study", ""))
    filled = [
        part for part in _STUDIES if any(_fills(part, s) for s in ([asked] if asked else studies.values()))
    ]
    labels = {part: f"{part[:-1].capitalize()} {part[-1]}" for part in _STUDIES}
    options = {
        "required": True,
        "label_visibility": "collapsed",
        "forget": ("study", "scale", "data", url.FILTER),
    }
    part = url.choice(st.segmented_control, "Part", "part", labels, next(iter(filled), None), **options)
    url.pin("part", part)
    missing = f"No study for {labels[part]} has run here. This one fills it, within half an hour."
    results = choose_study(visit, partial(_fills, part), missing, f"{_STUDIES[part]} --scale laptop")
    scale = choose_scale(results)
    if results.finished(scale).empty:
        raise nothing_finished(results.runs[results.runs["scale"] == scale])
    if part != "figure3":
        panels.note(f"{results.title}{results.at(scale)}. {results.notes.get(scale, '')}")
    if gaps := results.gaps(scale):
        panels.notice(f"Incomplete. {' '.join(gaps)}", "warning")
    panels.warnings(results.warnings(results.finished(scale)))
    read = [name for name, study in studies.items() if _fills("figure3", study) or name in results.companions]
    with st.spinner("Drawing"):
        parts = _parts(part, results, scale, *(visit.results(name) for name in read))
    places = st.columns([5, 3]) if part == "figure3" else [st.container() for _ in parts]
    for place, (item, png) in zip(places, parts, strict=True):
        with place, st.container(border=True):
            if isinstance(item, Table):
                _table(item)
            else:
                _picture(item, png)
    if part == "figure2":
        panels.note("The paper shows its Figure 2 as a picture, and publishes no values for it.")


@lru_cache(maxsize=8)
def _parts(part: str, results: Results, scale: str, *others: Results) -> list[tuple[Table | Picture, bytes]]:
    """Return what to show, each picture with its PNG. `others` only tell the cache when to build again."""
    if part == "figure2":
        items = pnn.figure2(results.finished(scale))
    else:
        items = [item for item in build_parts(results, scale) if item.name.startswith(part)]
        items += [paper.published_figure3()] if part == "figure3" else []
    return [(item, render(item, "png") if isinstance(item, Picture) else b"") for item in items]


def _table(table: Table) -> None:
    panels.html_table(table.cells)
    with st.container(horizontal=True, vertical_alignment="top", wrap=False):
        panels.note(table.caption)
        panels.download("CSV", f"{table.name}.csv", lambda: to_csv(table.cells))
        panels.download("Markdown", f"{table.name}.md", lambda: to_markdown(table))
        panels.download("LaTeX", f"{table.name}.tex", lambda: to_latex(table))


def _picture(picture: Picture, png: bytes) -> None:
    st.image(png, width="stretch", alt=picture.caption)
    panels.note(picture.caption)
    with st.container(horizontal=True):
        panels.download("PNG", f"{picture.name}.png", lambda: png)
        panels.download("PDF", f"{picture.name}.pdf", lambda: render(picture, "pdf"))
