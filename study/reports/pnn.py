"""The reports of a grid of PNNs: the paper's Figure 2, the best runs, and which settings matter."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd

from boundlab.bounds.promise import separately
from study.families.metrics import present
from study.reports import Table, names, seeds
from study.reports.best import remarks
from study.reports.picture import COLOURS, SYMBOLS, Axis, Panel, Picture, Trace, equality
from study.reports.settings import importances
from study.results import Results, metric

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
                _best(own, varied, results.own),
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


def objectives(results: Results, runs: pd.DataFrame) -> list[Table]:
    """Return each objective's best run, for each data set and share of the rows that learns the prior."""
    keys = ["dataset", "prior_fraction", "objective"]
    if runs["seed"].nunique() > 1:
        show = [*present(runs, ["certificate", "test_error", "kl"]), *results.own]
        return [replace(seeds.table(results, runs, keys, show=show), name="objectives")]
    best = runs.loc[runs.groupby(keys)["certificate"].idxmin()].sort_values([*keys[:2], "certificate"])
    shown = [name for name in ("certificate", *results.own, "test_error", "kl") if name in best]
    cells = best[keys].assign(**{name: best[name].map(metric(name).text) for name in shown})
    caption = "The run with the best certificate for each objective."
    return [Table("objectives", caption, cells.rename(columns=lambda name: metric(name).label))]


def certificates(
    runs: pd.DataFrame, bound: str = "certificate", colour: str | None = "prior_scale", *, log: bool = True
) -> Picture:
    """Return Figure 2: a panel for each of `AXES` that the runs have. Its markers keep the runs' index.

    A setting's numbers are coloured along a ramp, and its words by colour and shape.
    """
    values = runs[colour] if colour else pd.Series("", runs.index)
    groups = list(runs.groupby(names.groups(values)))
    ramp = [(place, "circle") for place in np.linspace(0, 1, len(groups)).tolist()]
    looks: list[tuple[str | float, str]] = [
        *(ramp if names.is_numeric(values) else zip(COLOURS, SYMBOLS, strict=True))
    ]
    size, panels = 9 if len(runs) < 100 else 6, []
    for column in present(runs, AXES):
        traces = [
            Trace(own[column], own[bound], name, shade, symbol=symbol, size=size, opacity=0.8)
            for (name, own), (shade, symbol) in zip(groups, cycle(looks))
        ]
        if column == "test_error":
            least = runs[bound].min()
            traces.append(
                equality(np.clip(runs[column].min(), 0.8 * least, least), max(runs[column].max(), least))
            )
        correlation = rank_correlation(runs, bound, column)
        panels.append(
            Panel(
                traces,
                Axis(AXES[column], log, metric(column).rate),
                Axis(names.plain(bound), log, metric(bound).rate),
                "" if math.isnan(correlation) else f"Rank correlation {correlation:.3f}",
            )
        )
    return Picture("certificates", "Figure 2", "", panels, shared=True, legend=names.plain(colour or ""))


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
    picture = certificates(runs)
    panels = [
        replace(panel, y=replace(panel.y, title=f"Certificate on {dataset}")) for panel in picture.panels
    ]
    return replace(picture, name=f"figure2{suffix}", caption=caption, panels=panels)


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


def _best(runs: pd.DataFrame, varied: list[str], own: Sequence[str]) -> pd.DataFrame:
    best = runs.nsmallest(_BEST, "certificate")
    bounds = best[["certificate", "certificate_single", "holdout_bound"]].map(metric("certificate").text)
    for name in reversed(own):
        bounds.insert(1, name, best[name].map(metric(name).text))
    return pd.concat([bounds, best[["test_error", "majority_error", "kl", *varied]]], axis=1)
