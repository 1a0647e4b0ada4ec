"""The panels of Gaussian processes, each for one data set's runs. A method has one look in all of them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from boundlab.models.gp.methods import METHODS
from study.families.metrics import present
from study.families.stages import Curves
from study.reports import names
from study.reports.picture import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    ORANGE,
    SYMBOLS,
    Axis,
    Panel,
    Picture,
    Trace,
    band,
    bar,
)
from study.results import Results, metric
from study.tracking.records import Logged

SKETCH = "fit/sketch/"
STEPS = "CG steps per iteration"
SLACKS = {
    "slack_sgpr": ("sgpr", "solid"),
    "slack_osgpr": ("osgpr", "solid"),
    "slack_cglb": ("cglb", "solid"),
    "slack_cglb_expensive": ("cglb-expensive", "solid"),
    "slack_pointwise": ("iterative", "solid"),
    "slack_neighbour_plain": ("neighbour", "dot"),
    "slack_neighbour_inducing": ("neighbour", "dash"),
    "slack_neighbour_projected": ("neighbour", "solid"),
}
"""Each bound on the log-determinant, with the method whose look it takes, and its dashes."""

_ORDER = list(dict.fromkeys(["sgpr", "osgpr", "cglb", "neighbour", *list(METHODS)[1:], *METHODS]))
_TITLES = {"lower_per_row": "LML (nats per row)", "gap": "Exact - lower bound (nats per row)", "steps": STEPS}
_POSITIVE = ("gap", "noise", "rmse", "variance_error")


def with_variants(results: Results, runs: pd.DataFrame, shown: Sequence[str]) -> pd.DataFrame:
    """Add `variant`: the method, with any setting beyond `shown` in which its runs on a data set differ.

    Reports average over seeds alone, so a setting that the user varies must not vanish into a mean. Also put
    every LML and slack in nats per row, and add the lower bound's `gap` and the CG `steps` of an iteration.
    """
    runs = runs.reindex(columns=runs.columns.union(["lml_exact", "lml_estimate"], sort=False))
    per_row = runs.filter(regex="^(lml_(lower|upper|exact|estimate)(_at_.*)?$|slack_)").div(
        runs["n_train"], axis=0
    )
    per_row.columns = per_row.columns.str.replace("^lml_([a-z]+)", r"\1_per_row", regex=True)
    runs = pd.concat([runs.drop(columns=per_row.columns, errors="ignore"), per_row], axis=1).assign(
        variant=runs["method"],
        gap=per_row["exact_per_row"] - per_row["lower_per_row"],
        steps=runs["cg_steps"] / runs["iterations"].where(runs["iterations"] > 0),
    )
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


def checkpoints(runs: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the columns NAME_at_4, NAME_at_8, ... under their iterations, in order."""
    columns = {c: int(c.rpartition("_")[2]) for c in runs.columns if c.startswith(f"{name}_at_")}
    return runs[list(columns)].rename(columns=columns).sort_index(axis=1)


def against_m(runs: pd.DataFrame, measure: str) -> Panel:
    """Draw a measure's mean and range over splits. A method without inducing points is a level line."""
    sized, traces = runs[runs["method"] != "exact"], []
    across = _counted(names.plain("n_inducing"), (sized if len(sized) else runs)["n_inducing"])
    for look, own in _variants(runs.dropna(subset=measure)):
        values = own.groupby("n_inducing")[measure]
        means = values.mean()
        if own["method"].iloc[0] in ("exact", "iterative") and len(means) == 1:
            ends = [min(across.ticks or ()) / 1.2, max(across.ticks or ()) * 1.2]
            traces.append(_through(replace(look, symbol=""), ends, [means.iloc[0]] * 2, measure))
            continue
        traces.append(_through(look, means.index, means, measure))
        traces.append(
            band(means.index, values.min(), values.max(), name=look.name, colour=look.colour, opacity=0.12)
        )
        if measure == "lower_per_row":
            exact = own.groupby("n_inducing")["exact_per_row"].mean(skipna=False)
            dotted = replace(look, line="dot", width=1, symbol="circle-open", size=6)
            traces.append(_through(dotted, exact.index, exact, "exact_per_row"))
    return Panel(traces, across, _axis(runs, measure))


def against_time(runs: pd.DataFrame, measure: str) -> Panel:
    """Draw the course of each variant's fit at its largest M, on the first split."""
    traces = []
    for look, own in _variants(runs.dropna(subset=measure)):
        run = _largest(own).sort_values("seed").head(1)
        values = checkpoints(run, measure).iloc[0].dropna()
        seconds = [*checkpoints(run, "seconds").iloc[0][values.index], run["fit_seconds"].iloc[0]]
        traces.append(_through(look, seconds, [*values, run[measure].iloc[0]], measure))
    return Panel(traces, Axis("Seconds of training", log=True), _axis(runs, measure))


def by_variant(runs: pd.DataFrame, measure: str) -> Panel:
    """Draw a labelled dot for each variant's mean at its largest M."""
    traces, labels = [], []
    for row, (look, own) in enumerate(_variants(runs.dropna(subset=measure))):
        mean = _largest(own)[measure].mean()
        dot = replace(look, x=[mean], y=[row], name="", line="", size=11)
        traces.append(replace(dot, texts=[names.measure_text(measure, mean)], label="right"))
        labels.append(look.name)
    low, high = (end(trace.x[0] for trace in traces) for end in (min, max))
    log = measure in _POSITIVE and 0 < 100 * low < high
    low, high = (low, high) if log else (min(0, low), max(0, high))  # so that a tiny difference looks tiny
    span = (
        (low / 2, high * (high / low) ** 0.5)
        if log
        else (low - 0.05 * (high - low), high + 0.5 * ((high - low) or 1))
    )
    return Panel(traces, replace(_axis(runs, measure), log=log, span=span), Axis.of_rows(labels))


def brackets(runs: pd.DataFrame) -> Panel:
    """Draw each variant's bracket at its largest M, with the exact value where it is known."""
    traces, labels = [], []
    for row, (look, own) in enumerate(_variants(runs)):
        means = _largest(own)[["lower_per_row", "upper_per_row", "exact_per_row"]].mean(skipna=False)
        texts = [f"{names.plain(name)} {names.measure_text(name, value)}" for name, value in means.items()]
        traces += [
            bar(row, *means.iloc[:2], colour=look.colour, opacity=0.4),
            Trace(means.iloc[:2], [row] * 2, "", look.colour, symbol="circle", size=5, texts=texts[:2]),
            Trace(means.iloc[2:], [row], "", look.colour, symbol="diamond", size=11, texts=texts[2:]),
        ]
        labels.append(look.name)
    low, high = min(min(trace.x) for trace in traces[1::3]), max(max(trace.x) for trace in traces[1::3])
    margin = max(0.05 * (high - low), 1e-3)  # so that ticks differ within their digits
    return Panel(traces, Axis("LML (nats per row)", span=(low - margin, high + margin)), Axis.of_rows(labels))


def slacks(runs: pd.DataFrame) -> Panel:
    """Draw what each bound on the log-determinant takes off the LML, against M."""
    traces = []
    for _, own in runs.groupby("variant"):
        for column in present(own, SLACKS):
            means, label = own.groupby("n_inducing")[column].mean(), column.removeprefix("slack_")
            traces.append(
                _through(_look(label.replace("_", " "), *SLACKS[column]), means.index, means, column)
            )
    across = _counted(names.plain("n_inducing"), runs["n_inducing"])
    return Panel(traces, across, Axis("Log-determinant slack (nats per row)", log=True))


def against_tolerance(runs: pd.DataFrame) -> Panel:
    """Draw the CG steps of an iteration against the tolerance at which they stop."""
    means = [(look, own.groupby("cg_tolerance")["steps"].mean()) for look, own in _starts(runs)]
    traces = [_through(look, steps.index, steps, "steps") for look, steps in means]
    return Panel(
        traces, _counted("Stopping tolerance (nats)", runs["cg_tolerance"]), Axis(STEPS, from_zero=True)
    )


def over_training(runs: pd.DataFrame) -> Panel:
    """Draw the CG steps of an iteration as training goes on."""
    traces = []
    for look, own in _starts(runs):
        totals = checkpoints(own, "cg_steps")
        iterations = totals.columns.to_numpy(int)
        rates = np.diff(totals.to_numpy(float), prepend=0) / np.diff(iterations, prepend=0)
        traces.append(_through(look, iterations, pd.DataFrame(rates).mean(), "steps"))
    return Panel(traces, Axis("Iteration"), Axis(STEPS, from_zero=True))


def fit(curves: Curves, run: Logged) -> Picture:
    """Draw a fit with its predictive intervals. It has no panel unless the data has one input."""
    sketch = {
        n.removeprefix(SKETCH): np.array(points)[:, 1] for n, points in curves.items() if n.startswith(SKETCH)
    }
    caption = "Predictive intervals include the noise. At most 100 training and 100 test rows are shown."
    if not sketch:
        return Picture("fit", "The fit", caption, [])
    x, mean, std = sketch["x"], sketch["mean"], sketch["std"]
    traces = [
        band(x, mean - 1.96 * std, mean + 1.96 * std, name="95% interval", opacity=0.3),
        band(x, mean - 0.6745 * std, mean + 0.6745 * std, name="50% interval", opacity=0.4),
        _through(Trace((), (), "Mean", BLUE, "solid", width=2.5), x, mean, "mean"),
    ]
    for part, name, colour, symbol in [
        ("train", "Training rows", GREY, "circle"),
        ("test", "Test rows", ORANGE, "x"),
    ]:
        if f"{part}_x" in sketch:
            look = Trace((), (), name, colour, symbol=symbol, size=6)
            traces.append(_through(look, sketch[f"{part}_x"], sketch[f"{part}_y"], "target"))
    across, up = json.loads(run.tags.get("axes", '["Input", "Target"]'))
    return Picture("fit", "The fit", caption, [Panel(traces, Axis(across), Axis(up))])


def _look(name: str, method: str, line: str) -> Trace:
    """Return a trace with no points yet."""
    return Trace((), (), name, COLOURS[_ORDER.index(method)], line, SYMBOLS[_ORDER.index(method)])


def _through(look: Trace, x: Any, y: Any, measure: str) -> Trace:
    texts = [f"{at:.4g}: {names.measure_text(measure, value)}" for at, value in zip(x, y, strict=True)]
    return replace(look, x=list(x), y=list(y), texts=texts)


def _variants(runs: pd.DataFrame) -> Iterator[tuple[Trace, pd.DataFrame]]:
    """Yield each variant's look and runs. Variants of one method differ in their dashes."""
    for method, of_method in runs.groupby("method", sort=False):
        for (name, own), line in zip(of_method.groupby("variant", sort=False), cycle(DASHES)):
            yield _look(name, method, line), own


def _starts(runs: pd.DataFrame) -> Iterator[tuple[Trace, pd.DataFrame]]:
    """The same, with warm and cold starts apart."""
    for look, of_variant in _variants(runs):
        cold = replace(look, name=f"{look.name}, cold", line="dot", symbol=f"{look.symbol}-open")
        for warm, own in of_variant.groupby("cg_warm_start"):
            yield replace(look, name=f"{look.name}, warm") if warm else cold, own


def _largest(own: pd.DataFrame) -> pd.DataFrame:
    return own[own["n_inducing"] == own["n_inducing"].max()]


def _axis(runs: pd.DataFrame, measure: str) -> Axis:
    """Return a measure's axis, which is logarithmic for a positive one that spans more than a decade."""
    wide = runs[measure].max() > 10 * runs[measure].min()
    title = _TITLES.get(measure) or names.plain(measure)
    return Axis(title, log=measure in _POSITIVE and wide, rate=metric(measure).rate)


def _counted(title: str, values: pd.Series) -> Axis:
    return Axis(title, log=True, ticks={value: f"{value:g}" for value in sorted(values.unique().tolist())})
