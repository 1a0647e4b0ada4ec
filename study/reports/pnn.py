"""The report of a grid of PNNs: the paper's Figure 2, its best runs, and which settings matter."""

import math
import re
from collections.abc import Iterator

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from boundlab.bounds.promise import separately
from study.reports import Picture, Table
from study.reports.importance import importances
from study.reports.marks import remarks
from study.reports.render.style import plain, plain_log_axis
from study.reports.render.text import bound_text
from study.results import Results

AXES = {
    "test_error": "Test error (stochastic)",
    "prior_mean_error": "Test error of the prior's mean",
    "kl": "KL (nats)",
}
"""What Figure 2 sets against the certificate."""

_BEST = 5


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return the agreement table, then a figure and two tables for each data set."""
    runs = _with_axes(runs)
    parts: list[Table | Picture] = [_agreement(runs)]
    for suffix, dataset, own in _by_dataset(runs):
        varied = results.varied(own)
        parts.append(_picture(suffix, dataset, own))
        parts.append(
            Table(
                f"best{suffix}",
                f"The best runs on {dataset}. {separately(results.best_of(dataset)[0])}"
                + remarks(results, own),
                _best(own, varied),
            )
        )
        if shares := importances(own, varied, "certificate"):
            cells = pd.DataFrame(
                {"setting": list(shares), "importance": [f"{s:.2f}" for s in shares.values()]}
            )
            caption = f"How much each setting matters to the certificate on {dataset} (fANOVA)."
            parts.append(Table(f"importance{suffix}", caption, cells))
    return parts


def figure2(runs: pd.DataFrame) -> list[Table | Picture]:
    """Return only the figure of each data set, and the agreement table."""
    runs = _with_axes(runs)
    return [*(_picture(*dataset) for dataset in _by_dataset(runs)), _agreement(runs)]


def rank_correlation(runs: pd.DataFrame, first: str, second: str) -> float:
    """Return Spearman's correlation, or NaN where a column does not vary."""
    ranks = runs[[first, second]].dropna().rank()  # pandas's own "spearman" takes a second to import SciPy
    return ranks[first].corr(ranks[second]) if ranks.nunique().min() > 1 else math.nan


def _with_axes(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.reindex(columns=runs.columns.union(list(AXES), sort=False))  # a study may have no test set


def _by_dataset(runs: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield what ends the names of each data set's files, its name, and its runs."""
    several = runs["dataset"].nunique() > 1
    for number, (dataset, own) in enumerate(runs.groupby("dataset"), 1):
        yield f"-{number}-{re.sub(r'[^A-Za-z0-9]+', '-', dataset)[:60]}" if several else "", dataset, own


def _picture(suffix: str, dataset: str, runs: pd.DataFrame) -> Picture:
    caption = f"Figure 2: the certificate of {len(runs)} runs on {dataset}. The dashed line is equality."
    return Picture(f"figure2{suffix}", caption, _figure(runs, dataset))


def _agreement(runs: pd.DataFrame) -> Table:
    rows = [
        {
            "data set": dataset,
            "runs": len(own),
            **{name.replace("_", " "): round(rank_correlation(own, "certificate", name), 3) for name in AXES},
            "test error above certificate": int((own["test_error"] > own["certificate"]).sum()),
            "above single-run certificate": int((own["test_error"] > own["certificate_single"]).sum()),
        }
        for dataset, own in runs.groupby("dataset")
    ]
    caption = "Rank correlations with the certificate, and the runs whose test error exceeds it."
    return Table("agreement", caption, pd.DataFrame(rows))


def _best(runs: pd.DataFrame, varied: list[str]) -> pd.DataFrame:
    best = runs.nsmallest(_BEST, "certificate")
    bounds = best[["certificate", "certificate_single", "holdout_bound"]].map(bound_text)
    return pd.concat([bounds, best[["test_error", "majority_error", "kl", *varied]]], axis=1)


def _figure(runs: pd.DataFrame, dataset: str) -> Figure:
    figure = Figure((9.5, 3.3))
    panels = figure.subplots(1, len(AXES), sharey=True)
    groups = list(runs.groupby("prior_scale"))
    for panel, (column, label) in zip(panels, AXES.items(), strict=True):
        for shade, (scale, own) in enumerate(groups):
            colour = mpl.colormaps["viridis"](0.9 * shade / max(1, len(groups) - 1))
            panel.scatter(
                own[column], own["certificate"], 11, color=colour, alpha=0.75, lw=0, label=f"{scale:g}"
            )
        panel.set(xlabel=label, yscale="log", xscale="log" if (runs[column] > 0).all() else "linear")
        wide = runs[column].max() > 100 * runs[column].min()  # Matplotlib's powers of ten suit that
        if panel.get_xscale() == "log" and not wide:
            plain_log_axis(panel.xaxis)
    plain_log_axis(panels[0].yaxis)
    ends = [runs["test_error"].min(), runs["certificate"].max()]
    panels[0].plot(ends, ends, "--", color="grey", lw=0.8)
    panels[0].set(ylabel=f"Certificate on {plain(dataset)}")
    figure.legend(*panels[0].get_legend_handles_labels(), title="Prior scale", loc="outside right center")
    return figure
