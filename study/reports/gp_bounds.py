"""The report of G1: how far each bound lies from the exact value as M grows."""

import pandas as pd
from matplotlib.figure import Figure

from study.reports import Picture, Table
from study.reports.gp_layout import counted_axis, look, panels, variants, with_legend, with_variants
from study.results import Results

# Each bound on the log-determinant, with the method whose colour it takes and its dashes.
_LOGDETS = {
    "sgpr": ("sgpr", "-"),
    "osgpr": ("osgpr", "-"),
    "cglb": ("cglb", "-"),
    "cglb_expensive": ("cglb-expensive", "-"),
    "pointwise": ("iterative", "-"),
    "neighbour_plain": ("neighbour", ":"),
    "neighbour_inducing": ("neighbour", "--"),
    "neighbour_projected": ("neighbour", "-"),
}


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return a table and a figure for the brackets, and another pair for the log-determinant alone."""
    runs = with_variants(results, runs, ["n_inducing"])
    exact = runs.get("lml_exact", float("nan"))
    runs["below"] = (exact - runs["lml_lower"]) / runs["n_train"]
    runs["above"] = (runs["lml_upper"] - exact) / runs["n_train"]
    parts: list[Table | Picture] = [_brackets(runs)]
    if runs["below"].notna().any():
        caption = "How far each method's lower bound lies below the exact LML."
        parts.append(Picture("gap", caption, _gaps(runs.dropna(subset="below"))))
    if "slack_cglb" in runs and len(surveyed := runs.dropna(subset="slack_cglb")):
        slacks = {name: surveyed[f"slack_{name}"] / surveyed["n_train"] for name in _LOGDETS}
        keys = ["dataset", "method", "variant", "n_inducing"]
        means = surveyed[keys].assign(**slacks).groupby(keys, as_index=False).mean()
        caption = "What each bound on the log-determinant takes off the LML, in nats per row."
        cells = means.drop(columns=["method", "variant"] if means["variant"].nunique() == 1 else "method")
        cells = cells.rename(columns={"dataset": "data set", "n_inducing": "M"})
        parts.append(Table("slack", caption, cells.rename(columns=lambda name: name.replace("_", " "))))
        parts.append(Picture("slack", caption, _slacks(means)))
    return parts


def _brackets(runs: pd.DataFrame) -> Table:
    runs = runs.assign(broken=(runs["below"] < 0) | (runs["above"] < 0))
    cells = runs.groupby(["dataset", "variant", "n_inducing"], sort=False, as_index=False).agg(
        below=("below", "mean"), above=("above", "mean"), broken=("broken", "sum")
    )
    cells.columns = ["data set", "method", "M", "exact - lower", "upper - exact", "runs outside the bracket"]
    return Table(
        "brackets", "The distance from the exact LML to each end of the bracket, in nats per row.", cells
    )


def _gaps(runs: pd.DataFrame) -> Figure:
    figure, drawn = panels(runs, "Inducing points M", "Exact LML - lower bound (nats per row)")
    for axes, of_dataset in drawn:
        for name, style, own in variants(of_dataset):
            axes.plot(own.groupby("n_inducing")["below"].mean(), label=name, **style)
        axes.set_yscale("log")
        counted_axis(axes, of_dataset["n_inducing"])
    return with_legend(figure)


def _slacks(means: pd.DataFrame) -> Figure:
    figure, drawn = panels(means, "Inducing points M", "Log-determinant slack (nats per row)")
    for axes, of_dataset in drawn:
        for _, _, own in variants(of_dataset):
            for name, (method, dashes) in _LOGDETS.items():
                label = name.replace("_", " ")
                axes.plot(own["n_inducing"], own[name], label=label, linestyle=dashes, **look(method))
        axes.set_yscale("log")
        counted_axis(axes, of_dataset["n_inducing"])
    return with_legend(figure)
