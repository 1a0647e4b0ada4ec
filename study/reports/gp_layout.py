"""What the reports of Gaussian processes share: a look for each method, and a grid of panels."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundlab.models.gp.methods import METHODS
from study.reports.render.style import COLOURS, MARKERS, plain
from study.results import Results

COLOUR_ORDER = list(dict.fromkeys(["sgpr", "osgpr", "cglb", "neighbour", *list(METHODS)[1:], *METHODS]))
_ACROSS = 3


def look(method: str) -> dict[str, Any]:
    """Return the colour and marker that a method has in every figure."""
    index = COLOUR_ORDER.index(method)
    return {"color": COLOURS[index], "marker": MARKERS[index], "markersize": 3.5, "linewidth": 1.2}


def with_variants(results: Results, runs: pd.DataFrame, shown: Sequence[str]) -> pd.DataFrame:
    """Add `variant`: the method, with any setting beyond `shown` in which its runs on a data set differ.

    Reports average over seeds alone, so a setting that the user varies must not vanish into a mean.
    """
    runs = runs.assign(variant=runs["method"])
    for _, own in runs.groupby(["dataset", "method"]):
        others = [name for name in results.settings if own[name].nunique(dropna=False) > 1]
        for name in (name for name in others if name not in ("seed", *shown)):
            runs.loc[own.index, "variant"] += [_difference(name, value) for value in own[name]]
    order = runs["method"].map(list(METHODS).index)
    return runs.assign(order=order).sort_values(["dataset", "order", "variant", *shown])


def _difference(setting: str, value: Any) -> str:
    if setting == "cg_warm_start":
        return ", warm" if value else ", cold"
    return f", tolerance {value:g}" if setting == "cg_tolerance" and value else f" {setting}={value}"


def variants(runs: pd.DataFrame) -> Iterator[tuple[Hashable, dict[str, Any], pd.DataFrame]]:
    """Yield each variant's name, look and runs. Variants of one method differ in their dashes."""
    for method, of_method in runs.groupby("method", sort=False):
        for index, (name, own) in enumerate(of_method.groupby("variant", sort=False)):
            yield (
                name,
                look(method) | {"linestyle": (0, (6, *[1.5] * (2 * index - 1))) if index else "-"},
                own,
            )


def panels(runs: pd.DataFrame, x_label: str, y_label: str) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Return a figure with a panel for each data set, and each panel with its runs."""
    groups = list(runs.groupby("dataset"))
    across, down = min(_ACROSS, len(groups)), math.ceil(len(groups) / _ACROSS)
    figure = Figure((2.2 + 2.6 * across, 0.6 + 2.3 * down))
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    return figure, [
        (figure.add_subplot(down, across, index, title=plain(dataset)), own)
        for index, (dataset, own) in enumerate(groups, 1)
    ]


def counted_axis(axes: Axes, values: pd.Series) -> None:
    """Make the x axis logarithmic, with a tick at each value that was tried."""
    ticks = sorted(values.unique())
    axes.set_xscale("log" if ticks[0] > 0 else "linear")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks], rotation=60 if len(ticks) > 6 else 0)
    axes.set_xticks([], minor=True)


def with_legend(figure: Figure) -> Figure:
    """Add one legend for all panels."""
    entries = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    figure.legend(list(entries.values()), list(map(str, entries)), loc="outside right center")
    return figure


def checkpoints(runs: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the columns NAME_at_4, NAME_at_8, ... under their iterations, in order."""
    columns = {c: int(c.rpartition("_")[2]) for c in runs.columns if c.startswith(f"{name}_at_")}
    return runs[list(columns)].rename(columns=columns).sort_index(axis=1)
