"""The report of a grid of Gaussian processes: bound, test scores and learnt noise, over M and over time."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundlab.bounds.promise import lower_text, upper_text
from study.reports import Picture, Table
from study.reports.gp_layout import checkpoints, counted_axis, panels, variants, with_legend, with_variants
from study.results import Results, metric

_MEASURES = {
    "lml_lower": "Lower bound on the LML (nats per row)",
    **{name: metric(name).label for name in ("rmse", "nlpd", "noise")},
}
_LOGARITHMIC = ("rmse", "noise")
_WITHOUT_INDUCING_POINTS = ("exact", "iterative")


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return the table, then each measure against M and, where it was tracked, against time."""
    runs = with_variants(results, runs, ["n_inducing"])
    parts: list[Table | Picture] = [methods_table(runs)]
    for measure in (name for name in _MEASURES if name in runs and runs[name].notna().any()):
        name, label = measure.replace("_", "-"), _MEASURES[measure]
        caption = f"{label} against M: the mean over splits, with their range shaded."
        parts.append(Picture(name, caption, _against_inducing_points(runs, measure)))
        if checkpoints(runs, measure).notna().any(axis=None):
            caption = f"{label} against time, at each method's largest M on the first split."
            parts.append(Picture(f"{name}-progress", caption, _against_time(runs, measure)))
    return parts


def methods_table(runs: pd.DataFrame) -> Table:
    """Return the means over splits of runs that have their `variant`."""
    runs = runs.reindex(columns=runs.columns.union(["lml_exact", "lml_estimate", "rmse", "nlpd"], sort=False))
    rows = []
    for (dataset, variant, m), own in runs.groupby(["dataset", "variant", "n_inducing"], sort=False):
        per_row = own.filter(regex="^lml_[a-z]+$").div(own["n_train"], axis=0).mean(skipna=False)
        rows.append(
            {
                "data set": dataset,
                "method": variant,
                "M": "" if own["method"].iloc[0] == "exact" else str(m),
                "splits": len(own),
                "converged": int(own["converged"].sum()),
                "lower": lower_text(per_row["lml_lower"]),
                "exact": round(per_row["lml_exact"], 3),
                "upper": upper_text(per_row["lml_upper"]),
                "estimate (no bound)": round(per_row["lml_estimate"], 3),
                "RMSE": own["rmse"].mean(),
                "NLPD": round(own["nlpd"].mean(), 3),
                "noise": own["noise"].mean(),
                "seconds": round(own["fit_seconds"].mean(), 1),
            }
        )
    caption = (
        "Means over splits. Lower, exact, upper and estimate are the LML at each fit's own hyperparameters, "
        "in nats per row. The iterative method's bracket is CGLB's, and its M is its preconditioner's rank."
    )
    return Table("methods", caption, pd.DataFrame(rows))


def _per_row(values: pd.Series, measure: str, rows: pd.Series | float) -> pd.Series:
    return values / rows if measure == "lml_lower" else values


def _scale_y(axes: Axes, measure: str) -> None:
    """Use a logarithmic axis for a positive measure that spans more than a decade."""
    low, high = axes.dataLim.intervaly
    if measure in _LOGARITHMIC and 0 < 10 * low < high:
        axes.set_yscale("log")


def _against_inducing_points(runs: pd.DataFrame, measure: str) -> Figure:
    figure, drawn = panels(runs, "Inducing points M", _MEASURES[measure])
    for axes, of_dataset in drawn:
        for name, look, own in variants(of_dataset):
            values = _per_row(own[measure], measure, own["n_train"]).groupby(own["n_inducing"])
            means = values.mean()
            if own["method"].iloc[0] in _WITHOUT_INDUCING_POINTS and len(means) == 1:
                axes.axhline(means.iloc[0], color=look["color"], linestyle=":", label=name)
            else:
                axes.plot(means, label=name, **look)
                axes.fill_between(
                    means.index, values.min(), values.max(), color=look["color"], alpha=0.12, lw=0
                )
        sized = of_dataset[of_dataset["method"] != "exact"]
        counted_axis(axes, (sized if len(sized) else of_dataset)["n_inducing"])
        _scale_y(axes, measure)
    return with_legend(figure)


def _against_time(runs: pd.DataFrame, measure: str) -> Figure:
    figure, drawn = panels(runs, "Seconds of training", _MEASURES[measure])
    for axes, of_dataset in drawn:
        for name, look, own in variants(of_dataset):
            run = own.sort_values(["n_inducing", "seed"], ascending=[False, True]).head(1)
            values = checkpoints(run, measure).iloc[0].dropna()
            seconds = [*checkpoints(run, "seconds").iloc[0][values.index], run["fit_seconds"].iloc[0]]
            values = _per_row(pd.Series([*values, run[measure].iloc[0]]), measure, run["n_train"].iloc[0])
            axes.plot(seconds, values, label=name, **look)
        axes.set_xscale("log")
        _scale_y(axes, measure)
    return with_legend(figure)
