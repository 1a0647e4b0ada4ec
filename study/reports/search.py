"""The course of a search: how far it is, its best result so far, and where halving stopped its runs."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from study.families import Metric
from study.reports import names
from study.reports.picture import BLUE, GREY, ORANGE, Axis, Panel, Picture, Trace
from study.results import Results
from study.tracking.records import Logged

_MOST_POINTS = 1000
_CURVES = 12  # from each rung


def tally(results: Results, scale: str, dataset: str | None = None) -> Counter[str]:
    """Count the runs at a scale by their status, and those that are declared but "not run"."""
    runs, planned = results.runs[results.runs["scale"] == scale], results.planned[scale]
    status = runs["status"] if dataset is None else runs.loc[runs["dataset"] == dataset, "status"]
    declared = sum(planned.values()) if dataset is None else planned.get(dataset, 0)
    return Counter(status.value_counts().to_dict() | {"not run": max(0, declared - len(status))})


def failures(runs: pd.DataFrame) -> pd.DataFrame:
    """Count the failed runs by reason."""
    reasons = runs.loc[runs["status"] == "failed", "failure"].fillna("").replace("", "no reason was recorded")
    return reasons.value_counts().rename_axis("Reason").reset_index(name="Failed runs")


def best_so_far(results: Results, runs: pd.DataFrame, measure: Metric) -> Picture:
    """Draw each run's result against the time spent, and the best until then."""
    logged = sorted((results.logged[key] for key in runs["run_id"]), key=lambda run: run.started)
    values = runs.set_index("run_id").loc[[run.id for run in logged], measure.name]
    values = values.set_axis(_cpu_seconds(logged)).dropna()
    best = values.cummax() if measure.higher else values.cummin()
    best, some = (
        pd.concat([best[best.ne(best.shift())], best.tail(1)]),
        values.iloc[:: 1 + len(values) // _MOST_POINTS],
    )
    x, y = best.index.repeat(2)[1:], best.repeat(2).iloc[:-1]  # a staircase
    traces = [
        Trace(some.index, some, "A run", symbol="circle", opacity=0.7, texts=list(map(measure.shown, some))),
        Trace(x, y, "The best so far", ORANGE, "solid", width=3, texts=list(map(measure.shown, y))),
    ]
    up = Axis(measure.label, values.max() > 3 * values.min(), measure.rate)
    panel = Panel(traces, Axis("CPU seconds", from_zero=True), up)
    return Picture("best-so-far", "The best so far", "Runs in the order in which they ended.", [panel])


def rungs(runs: pd.DataFrame) -> pd.DataFrame:
    """Count the runs that reached each of halving's rungs, and those that stopped there."""
    stopped = runs.loc[runs["status"] == "pruned", "rung"].astype(int).value_counts().sort_index()
    counts = {"Runs that reached it": len(runs) - stopped.cumsum() + stopped, "Stopped there": stopped}
    return pd.DataFrame(counts).rename_axis("Rung, in steps").reset_index().map("{:,}".format)


def pruned_curves(results: Results, runs: pd.DataFrame) -> Picture:
    """Draw some runs' curves, with a cross where a pruned one ends and a line at each rung."""
    pruned, finished = (runs[runs["status"] == status] for status in ("pruned", "finished"))
    stopped = [results.library.curves(key) for key in pruned.groupby("rung").head(_CURVES)["run_id"]]
    best = [results.library.curves(key) for key in results.metrics.ranked(finished).head(_CURVES)["run_id"]]
    name = "posterior/objective" if "posterior/objective" in stopped[0] else next(reversed(stopped[0]), "")
    traces = [
        Trace(x, y, status, colour, "solid", width=1.3)
        for status, colour, own in [("Pruned", GREY, stopped), ("Finished", BLUE, best)]
        for x, y in (np.transpose(curves[name]) for curves in own if curves.get(name))
    ]
    panels = []
    if traces:
        ends = [(trace.x[-1], trace.y[-1]) for trace in traces if trace.name == "Pruned"]
        values = np.concatenate([trace.y for trace in traces])
        for rung in pruned["rung"].unique():
            traces.append(Trace([rung] * 2, [values.min(), values.max()], "", GREY, "dot", width=1))
        traces.append(Trace([x for x, _ in ends], [y for _, y in ends], "Pruned", ORANGE, symbol="x"))
        panels.append(Panel(traces, Axis("Step", log=True), Axis(names.plain(name), log=True)))
    caption = f"Up to {_CURVES} runs from each rung, and the best that finished."
    return Picture("pruned-curves", "Where runs stopped", caption, panels)


def _cpu_seconds(runs: Iterable[Logged]) -> list[float]:
    """Return the time that has been spent when each run ends. A stage that runs share counts once."""
    seen, total, totals = set[str](), 0.0, []
    for run in runs:
        stages = dict(
            zip(run.tags.get("stages", "").split(), run.tags.get("stage_seconds", "").split(), strict=False)
        )
        total += run.metrics.get("seconds", 0) - sum(float(stages[key]) for key in stages.keys() & seen)
        seen.update(stages)
        totals.append(total)
    return totals
