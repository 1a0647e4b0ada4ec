"""Tables 2 to 6 and Figure 3 of Pérez-Ortiz et al. (2021). A study file names one as `paper.table2`."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd

from study.reports import Table
from study.reports.best import marks
from study.reports.comparison import CELL, Comparison, Layout, published
from study.reports.picture import COLOURS, SYMBOLS, Axis, Panel, Picture, Trace, equality
from study.results import Results


def _validation(run: Any) -> str:
    kinds = {(False, False): "no", (True, True): "yes", (True, False): "prior", (False, True): "posterior"}
    return kinds[run.prior_validation, run.posterior_validation]


def _share(run: Any) -> str:
    return f"{100 * run.prior_fraction:g}%"


def _objective(run: Any) -> str:
    return run.prior_objective + (f" ({run.pre_prior})" if run.prior_objective in ("bbb", "quad") else "")


def _layers(run: Any) -> str:
    return f"{run.depth} x {run.width}" if run.architecture == "fcn" else run.architecture


LAYOUTS = {
    layout.name: layout
    for layout in [
        Layout("table2", "Table 2: with and without validation.", "Validation", _validation),
        Layout("table3", "Table 3: the share of the data that learns the prior.", "Prior's share", _share, 3),
        Layout("table4", "Table 4: objectives for the prior (and pre-priors).", "Objective", _objective, 5),
        Layout("table5", "Table 5: sizes of network. Parameters are means and scales.", "Layers", _layers),
        Layout(
            "table6",
            "Table 6: objectives for a convolutional prior.",
            "Prior's share, objective",
            lambda run: f"{_share(run)}, {_objective(run)}",
        ),
    ]
}


def build(layout: Layout, results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return one of the tables, with its baselines and marks, and Figure 3."""
    scale = runs["scale"].iloc[0]
    others = [
        results.library.results(study)
        for name, study in results.library.studies().items()
        if name != results.name
        and scale in study.facts["planned"]
        and (name in results.companions or study.facts["report"].startswith("paper."))
    ]
    baselines = [other for other in others if other.name in results.companions and other.family == "erm"]
    winners = pd.concat([_marked(layout, results, runs), *_erm_winners(baselines, scale)])
    comparison = Comparison(layout, winners, list(results.planned[scale]))
    tables = [comparison.main_table(), comparison.baselines_table(), *comparison.marks_table()]
    return [*tables, _figure3([results, *others], scale)]


def _marked(layout: Layout, results: Results, runs: pd.DataFrame) -> pd.DataFrame:
    winners, every = layout.winners(runs), results.runs[results.runs["scale"] == runs["scale"].iloc[0]]
    rivals = every.assign(row=[layout.row(run) for run in every.itertuples()]).groupby(CELL)
    found = [marks(results, run, rivals.get_group(tuple(run[CELL]))) for _, run in winners.iterrows()]
    return winners.assign(marks=found)


def _erm_winners(baselines: list[Results], scale: str) -> Iterator[pd.DataFrame]:
    for baseline in baselines:
        if len(runs := baseline.finished(scale)):
            yield runs.loc[runs.groupby(["dataset", "seed"])["validation_loss"].idxmin()].assign(row="ERM")


def _figure3(studies: list[Results], scale: str) -> Picture:
    tables = [
        (layout.name, layout.winners(runs))
        for study in studies
        if (layout := LAYOUTS.get(study.report.removeprefix("paper."))) and len(runs := study.finished(scale))
    ]
    points = pd.concat([winners for _, winners in tables])
    titles = {"certificate": "Choices paid", "certificate_single": "Single run, as in the paper"}
    absent = [name.replace("table", "Table ") for name in LAYOUTS if name not in dict(tables)]
    caption = (
        f"Figure 3: the {len(points)} runs behind the tables at this scale. The dashed line is equality."
    )
    return _tightness(
        "figure3", caption + (f" Not run yet: {', '.join(absent)}." if absent else ""), points, titles
    )


def published_figure3() -> Picture:
    """Return the same figure from the paper's own tables, without the cells that cannot be right."""
    columns = ["test_error", "certificate_single"]
    rows = [
        [dataset, *(table.value(dataset, row, column) for column in columns)]
        for table in map(published, LAYOUTS)
        for dataset, values in table.values.items()
        for row in values
        if not table.erratum(dataset, row, "test_error")
    ]
    points = pd.DataFrame(rows, columns=["dataset", *columns]).dropna()
    caption = f"The {len(points)} certificates in the paper's Tables 2 to 6."
    return _tightness("figure3-published", caption, points, {"certificate_single": "Published"})


def _tightness(name: str, caption: str, points: pd.DataFrame, titles: dict[str, str]) -> Picture:
    errors, panels = points["test_error"], []
    line = equality(errors[errors > 0].min(), points[list(titles)].max(axis=None))
    for column, title in titles.items():
        traces = [
            Trace(own["test_error"], own[column], dataset, colour, symbol=symbol, opacity=0.8)
            for (dataset, own), colour, symbol in zip(
                points.groupby("dataset"), cycle(COLOURS), cycle(SYMBOLS)
            )
        ]
        across, up = Axis("Test error (stochastic)", log=True), Axis("Certificate", log=True)
        panels.append(Panel([*traces, line], across, up, title))
    return Picture(name, "Figure 3", caption, panels, shared=True)
