"""Gaussian processes: how tight each bound is, what it costs, and how well its fit predicts."""

from collections.abc import Iterator

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from boundlab.dashboards import measures, names, panels, result, text, url
from boundlab.dashboards.charts import gp as charts
from boundlab.dashboards.filters import filtered
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import Scope, choose_scope, choose_study
from study.families.metrics import present
from study.reports.accounts import Account
from study.reports.gp import methods_table
from study.reports.gp_layout import checkpoints, with_variants
from study.results import metrics_of
from study.tracking.records import Experiment

TITLE = "Gaussian processes"
FIT_CAPTION = "Predictive intervals include the noise. At most 100 training and 100 test rows are shown."


def suits(study: Experiment) -> bool:
    return "lml_lower" in metrics_of(study)


def show(visit: Visit) -> None:
    missing = (
        "No study of Gaussian processes has run here. This one takes a table of yours with a numeric target."
    )
    scope = choose_scope(choose_study(visit, suits, missing, "g2 --scale laptop --data my.csv"))
    scope.heading()
    runs = with_variants(scope.results, filtered(scope), ["n_inducing"])
    ranked = scope.results.metrics.ranked(runs)
    best = ranked.iloc[0]
    panels.figures(
        {names.plain(n): measures.measure_text(n, best[n]) for n in scope.results.metrics.headlines(runs)}
    )
    text.note(
        f"The highest lower bound among {len(runs):,} runs: {_label(best)}. The LML is the log marginal "
        "likelihood at each fit's own hyperparameters. Charts show means over splits."
    )
    if finding := _finding(runs):
        result.lead(Account("", finding))
    _fit(scope, ranked)
    with st.grid(2):
        lead = "cg-steps" if runs["cg_warm_start"].nunique() > 1 else ""
        for title, name, figure, caption in sorted(_charts(runs), key=lambda chart: chart[1] != lead):
            panels.chart(title, name, figure, caption)
    table = methods_table(runs)
    cells = table.cells.drop(columns="data set").dropna(axis=1, how="all")
    panels.small_table("Methods", table.name, cells, table.caption)
    columns = present(runs, ["lower_per_row", "exact_per_row", "upper_per_row", "rmse", "nlpd"])
    title = f"{len(runs):,} run{'s, best first' * (len(runs) > 1)}"
    panels.runs_table(title, ranked, [*scope.results.varied(runs), *columns], scope.parameters)


def _label(run: pd.Series) -> str:
    return run["variant"] + f", M = {run['n_inducing']}" * (run["method"] != "exact")


def _finding(runs: pd.DataFrame) -> str:
    """Set the best variant against the worst, each at its largest M."""
    sized = runs[runs["method"] != "exact"]
    largest = sized[sized["n_inducing"] == sized.groupby("variant")["n_inducing"].transform("max")]
    means = largest.groupby("variant")[present(largest, ["lower_per_row", "nlpd", "fit_seconds"])].mean()
    if sized["cg_warm_start"].nunique() > 1 and sized["iterations"].all():
        cold, warm = (sized["cg_steps"] / sized["iterations"]).groupby(sized["cg_warm_start"]).mean()
        return (
            f"With the warm start, an iteration takes {warm:.3g} CG steps on average, against {cold:.3g} "
            "without."
        )
    if len(means) < 2:
        return ""
    best, worst = means["lower_per_row"].idxmax(), means["lower_per_row"].idxmin()
    gap, seconds = means.loc[best] - means.loc[worst], means.get("fit_seconds", pd.Series(dtype=float))
    finding = (
        f"The lower bound is highest for {best}, {gap['lower_per_row']:.3g} nats a row above that of {worst}."
    )
    if "nlpd" in means:
        finding += f" The test NLPD is best for {means['nlpd'].idxmin()}."
    return finding + (f" Training is quickest for {seconds.idxmin()}." if seconds.any() else "")


def _fit(scope: Scope, ranked: pd.DataFrame) -> None:
    """Draw the chosen run's fit, if the data has one input."""
    if f"{charts.SKETCH}x" not in scope.results.library.curves(ranked["run_id"].iloc[0]):
        return
    labels = {
        run["run_id"]: f"{rank}. {_label(run)}, seed {run['seed']}"
        for rank, (_, run) in enumerate(ranked.iterrows(), 1)
    }
    with (card := st.card("The fit", caption=FIT_CAPTION)).header_extras:
        chosen = url.choice(st.selectbox, "Run", "run", labels, width=320, label_visibility="collapsed")
    with card:
        if f"{charts.SKETCH}x" in (curves := scope.results.library.curves(chosen)):
            panels.plot("fit", charts.fit(curves, scope.results.logged[chosen]))
        else:
            text.note("This run was recorded without its fit. Choose another.")


def _charts(runs: pd.DataFrame) -> Iterator[tuple[str, str, go.Figure, str]]:
    """Yield the title, file name, figure and caption of each chart that these runs can fill."""
    against_m = charts.against_inducing_points
    sizes = runs.loc[runs["method"] != "exact", "n_inducing"].nunique()
    caption = "Higher is tighter." + " Dotted: the exact LML of the same fit." * (sizes > 1)
    yield "Lower bounds", "lower-bounds", against_m(runs, "lower_per_row", "LML (nats per row)"), caption
    gaps = runs.assign(gap=runs.get("exact_per_row", float("nan")) - runs["lower_per_row"])
    if len(gaps := gaps[gaps["method"] != "exact"].dropna(subset="gap")):
        figure = against_m(gaps, "gap", "Exact - lower bound (nats per row)", log=True)
        yield "Distance from the exact LML", "gaps", figure, "Lower is tighter."
    caption = "From the lower to the upper bound, at each method's largest M. Diamond: the exact LML."
    yield "The bracket", "brackets", charts.brackets(runs), caption
    if slacks := present(runs, (n for n in runs if n.startswith("slack_") and n != "slack_neighbour")):
        yield (
            "Bounds on the log-determinant",
            "slack",
            charts.slacks(runs, slacks),
            "What each takes off the LML.",
        )
    if runs["noise"].nunique() > 1:
        caption = "A loose bound explains more of the data as noise."
        yield "Learnt noise", "noise", against_m(runs, "noise", names.plain("noise"), log=True), caption
    for measure in present(runs, ["rmse", "nlpd"]):
        label, caption = names.plain(measure), "On the standardised target, at each method's largest M"
        if checkpoints(runs, measure).notna().to_numpy().any():
            figure = charts.against_time(runs, measure)
            yield f"{label} against time", measure, figure, f"{caption} on the first split."
        else:
            yield label, measure, charts.by_variant(runs, measure, label), f"{caption}."
    if len(solved := runs[(runs["cg_steps"] > 0) & (runs["iterations"] > 0)]):
        figure = charts.by_variant(
            solved.assign(steps=solved["cg_steps"] / solved["iterations"]), "steps", "CG steps per iteration"
        )
        yield "Conjugate gradients", "cg-steps", figure, "At each method's largest M, line search included."
