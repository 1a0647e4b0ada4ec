"""The reports of Gaussian processes: their fits, how tight their bounds are, and their solver's steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from boundlab.bounds.promise import lower_text, upper_text
from study.families.metrics import present
from study.reports import Table, names
from study.reports import gp_figures as figures
from study.reports.gp_figures import STEPS, checkpoints, with_variants
from study.reports.picture import Panel, Picture
from study.results import Results

_MEASURES = {
    "lower_per_row": "lml-lower",
    "rmse": "rmse",
    "nlpd": "nlpd",
    "noise": "noise",
    "variance_error": "variance-error",
}
_DOTTED = " Dotted: the exact LML of the same fit."
_SOLVER = ["cg_tolerance", "cg_warm_start"]


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return the table, then each measure against M and, where it was tracked, against time."""
    runs = with_variants(results, runs, ["n_inducing"])
    parts: list[Table | Picture] = [methods_table(runs)]
    for measure in present(runs, _MEASURES):
        # The exact GP's variance error is only rounding, which would stretch the axis.
        drawn = runs[runs["method"] != "exact"] if measure == "variance_error" else runs
        name, label = _MEASURES[measure], names.plain(measure)
        caption = f"{label} against M: the mean over splits, with their range shaded."
        caption += _DOTTED if measure == "lower_per_row" and runs["gap"].notna().any() else ""
        parts.append(_each_dataset(name, caption, drawn, partial(figures.against_m, measure=measure)))
        if checkpoints(runs, measure).notna().any(axis=None):
            caption = f"{label} against time, at each method's largest M on the first split."
            parts.append(
                _each_dataset(
                    f"{name}-progress", caption, runs, partial(figures.against_time, measure=measure)
                )
            )
    return parts


def bounds(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return a table and a figure for the brackets, and another pair for the log-determinant alone."""
    runs = with_variants(results, runs, ["n_inducing"])
    caption = "How far each method's lower bound lies below the exact LML."
    gaps = _each_dataset("gap", caption, runs.dropna(subset="gap"), partial(figures.against_m, measure="gap"))
    parts: list[Table | Picture] = [_brackets(runs), gaps]
    if slacks := present(runs, figures.SLACKS):
        surveyed, keys = runs.dropna(subset=slacks, how="all"), ["dataset", "variant", "n_inducing"]
        means = surveyed.groupby(keys, as_index=False)[slacks].mean()
        cells = means.drop(columns="variant") if means["variant"].nunique() == 1 else means
        cells = cells.rename(columns={"dataset": "data set", "n_inducing": "M"})
        cells = cells.rename(columns=lambda name: name.removeprefix("slack_").replace("_", " "))
        caption = "What each bound on the log-determinant takes off the LML, in nats per row."
        parts += [Table("slack", caption, cells), _each_dataset("slack", caption, surveyed, figures.slacks)]
    return parts


def steps(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return the table, the steps against the tolerance, and CGLB's steps as training goes on."""
    runs = with_variants(results, runs, _SOLVER)
    stated = runs.dropna(subset=["cg_tolerance", "steps"])
    caption = f"{STEPS} of L-BFGS, line search included, against the stopping tolerance."
    parts: list[Table | Picture] = [
        _steps_table(runs),
        _each_dataset("tolerance", caption, stated, figures.against_tolerance),
    ]
    cglb = stated[stated["method"].str.startswith("cglb")]
    if checkpoints(cglb, "cg_steps").notna().any(axis=None):
        tolerance = min(cglb["cg_tolerance"], key=lambda value: abs(value - 1))
        caption = f"{STEPS} as CGLB trains, at tolerance {tolerance:g}: the mean since the point before."
        parts.append(
            _each_dataset("training", caption, cglb[cglb["cg_tolerance"] == tolerance], figures.over_training)
        )
    return parts


def _each_dataset(
    name: str, caption: str, runs: pd.DataFrame, draw: Callable[[pd.DataFrame], Panel]
) -> Picture:
    return Picture(
        name, "", caption, [replace(draw(own), title=data) for data, own in runs.groupby("dataset")]
    )


def overview(runs: pd.DataFrame) -> list[Picture]:
    """Return each figure that one data set's runs can fill. The runs have their `variant`."""
    pictures, sized = [], runs[runs["method"] != "exact"]
    several = sized["n_inducing"].nunique() > 1
    against_m = figures.against_m if several else figures.by_variant

    def add(name: str, title: str, caption: str, panel: Panel) -> None:
        pictures.append(Picture(name, title, caption, [panel]))

    caption = (
        "Higher is tighter."
        if shares_hyperparameters(runs)
        else "Higher is better, but need not be tighter: each fit has its own hyperparameters."
    )
    caption += _DOTTED if several else ""
    add("lower-bounds", "Lower bounds", caption, against_m(runs, "lower_per_row"))
    if sized["gap"].notna().any():
        add("gaps", "Distance from the exact LML", "Lower is tighter.", against_m(sized, "gap"))
    caption = "From the lower to the upper bound, at each method's largest M. Diamond: the exact LML."
    add("brackets", "The bracket", caption, figures.brackets(runs))
    if present(runs, figures.SLACKS):
        add("slack", "Bounds on the log-determinant", "What each takes off the LML.", figures.slacks(runs))
    if present(sized, ["variance_error"]):
        caption = "How far a predictive variance lies from the exact GP's with the same hyperparameters."
        add("variance-error", "Error of the variance", caption, against_m(sized, "variance_error"))
    if runs["noise"].nunique() > 1 and not shares_hyperparameters(runs):
        add(
            "noise",
            "Learnt noise",
            "A loose bound explains more of the data as noise.",
            against_m(runs, "noise"),
        )
    for measure in present(runs, ["rmse", "nlpd"]):
        label, caption = names.plain(measure), "On the standardised target, at each method's largest M"
        if checkpoints(runs, measure).notna().any(axis=None):
            add(
                measure,
                f"{label} against time",
                f"{caption} on the first split.",
                figures.against_time(runs, measure),
            )
        else:
            add(measure, label, f"{caption}.", figures.by_variant(runs, measure))
    if len(solved := runs[runs["steps"] > 0]):
        caption = "At each method's largest M, line search included."
        add("cg-steps", "Conjugate gradients", caption, figures.by_variant(solved, "steps"))
    lead = "cg-steps" if runs["cg_warm_start"].nunique() > 1 else ""
    return sorted(pictures, key=lambda picture: picture.name != lead)


def shares_hyperparameters(runs: pd.DataFrame) -> bool:
    """Say whether the runs took the exact GP's hyperparameters, and did not train."""
    return bool((runs["hyperparameters"] == "exact").all())


def whose(runs: pd.DataFrame) -> str:
    """Say at which hyperparameters the runs' LML is taken."""
    owner = "the exact GP's" if shares_hyperparameters(runs) else "each fit's own"
    return f"at {owner} hyperparameters"


def standings(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each variant's means at its largest M, the highest lower bound first."""
    largest = runs[runs["n_inducing"] == runs.groupby("variant")["n_inducing"].transform("max")]
    means = largest.groupby("variant")[present(largest, ["lower_per_row", "nlpd", "fit_seconds"])].mean()
    return means.sort_values("lower_per_row", ascending=False)


def finding(runs: pd.DataFrame) -> str:
    """Set warm starts against cold ones, or else the best variant against the worst."""
    if len(ratios := _cold_over_warm(runs)):
        return (
            f"Without the warm start, an iteration takes {ratios.median():.2g} times as many CG steps. "
            f"That is the median over the pairs of runs that differ in nothing else ({len(ratios)})."
        )
    if len(means := standings(runs)) < 2:
        return ""
    best, worst = means.index[[0, -1]]
    gap = means.loc[best, "lower_per_row"] - means.loc[worst, "lower_per_row"]
    said = f"The lower bound is highest for {best}, {gap:.3g} nats a row above that of {worst}."
    if "nlpd" in means:
        said += f" The test NLPD is best for {means['nlpd'].idxmin()}."
    if "fit_seconds" in means:
        work = "The bracket" if shares_hyperparameters(runs) else "Training"
        said += f" {work} is quickest for {means['fit_seconds'].idxmin()}."
    return said


def _cold_over_warm(runs: pd.DataFrame) -> pd.Series:
    """Pair the runs, so that one which stopped early, with many steps an iteration, counts only once."""
    alike = runs.assign(variant=runs["variant"].str.replace(", (warm|cold)", "", regex=True))
    keys = ["variant", "n_inducing", "seed"]
    cold, warm = (
        alike[alike["cg_warm_start"] == start].groupby(keys)["steps"].mean() for start in (False, True)
    )
    return (cold / warm).dropna()


def methods_table(runs: pd.DataFrame) -> Table:
    """Return the means over splits of runs that have their `variant`."""
    runs = runs.reindex(columns=runs.columns.union(["rmse", "nlpd", "variance_error"], sort=False))
    rows = []
    for (dataset, variant, m), own in runs.groupby(["dataset", "variant", "n_inducing"], sort=False):
        per_row = own.filter(regex="_per_row$").mean(skipna=False)
        rows.append(
            {
                "data set": dataset,
                "method": variant,
                "M": "" if own["method"].iloc[0] == "exact" else str(m),
                "splits": len(own),
                "converged": None if shares_hyperparameters(own) else str(int(own["converged"].sum())),
                "lower": lower_text(per_row["lower_per_row"]),
                "exact": round(per_row["exact_per_row"], 3),
                "upper": upper_text(per_row["upper_per_row"]),
                "estimate (no bound)": round(per_row["estimate_per_row"], 3),
                "RMSE": own["rmse"].mean(),
                "NLPD": round(own["nlpd"].mean(), 3),
                "variance error": names.measure_text("variance_error", own["variance_error"].mean()) or None,
                "noise": own["noise"].mean(),
                "seconds": round(own["fit_seconds"].mean(), 1),
            }
        )
    caption = f"Means over splits. Lower, exact and upper are the LML {whose(runs)}, in nats per row."
    if (runs["method"] == "iterative").any():
        caption += " The iterative method's bracket is CGLB's, and its M is its preconditioner's rank."
    return Table("methods", caption, pd.DataFrame(rows))


def _brackets(runs: pd.DataFrame) -> Table:
    above = runs["upper_per_row"] - runs["exact_per_row"]
    runs = runs.assign(above=above, broken=(runs["gap"] < 0) | (above < 0))
    cells = runs.groupby(["dataset", "variant", "n_inducing"], sort=False, as_index=False).agg(
        below=("gap", "mean"), above=("above", "mean"), broken=("broken", "sum")
    )
    cells.columns = ["data set", "method", "M", "exact - lower", "upper - exact", "runs outside the bracket"]
    return Table(
        "brackets", "The distance from the exact LML to each end of the bracket, in nats per row.", cells
    )


def _steps_table(runs: pd.DataFrame) -> Table:
    rows = [
        {
            "data set": dataset,
            "method": variant,
            "tolerance": "default" if pd.isna(tolerance) else f"{tolerance:g}",
            "start": "warm" if warm else "cold",
            "iterations": own["iterations"].mean(),
            STEPS: round(own["steps"].mean(), 1),
            "lower bound": lower_text(own["lower_per_row"].mean()),
            "RMSE": own["rmse"].mean() if "rmse" in own else None,
        }
        for (dataset, variant, tolerance, warm), own in runs.groupby(
            ["dataset", "variant", *_SOLVER], sort=False, dropna=False
        )
    ]
    caption = (
        "Conjugate-gradient steps, and the lower bound on the LML that the fit reached, in nats per row."
    )
    return Table("steps", caption, pd.DataFrame(rows))
