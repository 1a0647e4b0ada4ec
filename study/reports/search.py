"""The course of a search: why runs failed, its best result so far, and where halving stopped its runs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from study.families import Metric
from study.reports.picture import BLUE, GREY, ORANGE, Axis, Panel, Picture, Trace
from study.results import Results
from study.results.table import rungs_of
from study.tracking.records import Logged

_MOST_POINTS = 1000


def failures(runs: pd.DataFrame) -> pd.DataFrame:
    """Count the failed runs by reason."""
    return reasons(runs).value_counts().rename_axis("Reason").reset_index(name="Failed runs")


def reasons(runs: pd.DataFrame) -> pd.Series:
    """Return why each of the failed runs failed."""
    return runs.loc[runs["status"] == "failed", "failure"].fillna("").replace("", "no reason was recorded")


def best_so_far(results: Results, runs: pd.DataFrame, measure: Metric) -> Picture:
    """Draw each run's result against the time spent, and the best until then."""
    logged = sorted((results.logged[key] for key in runs["run_id"]), key=lambda run: run.started)
    values = runs.set_index("run_id").loc[[run.id for run in logged], measure.name]
    values = values.set_axis(_seconds(logged)).dropna()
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
    panel = Panel(traces, Axis("Seconds on the clock, over all workers", from_zero=True), up)
    return Picture("best-so-far", "The best so far", "Runs in the order in which they ended.", [panel])


def courses(results: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's score at each of halving's rungs, in their order. Early releases recorded none."""
    scores = pd.DataFrame([dict(rungs_of(results.logged[key])) for key in runs["run_id"]], runs.index)
    return scores[sorted(scores, key=lambda rung: (rung.startswith("step"), int(rung.split()[-1])))]


def last_rungs(results: Results, runs: pd.DataFrame) -> pd.Series:
    """Name the rung at which each pruned run stopped."""
    pruned = runs[runs["status"] == "pruned"]
    last = [rungs_of(results.logged[key])[-1:] for key in pruned["run_id"]]
    steps = pruned.get("rung", [])
    return pd.Series(
        [own[0][0] if own else f"step {n:.0f}" for own, n in zip(last, steps, strict=True)], pruned.index, str
    )


def rungs(results: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """Count the runs that reached each of halving's rungs, and those that stopped there."""
    stopped, reached = last_rungs(results, runs).value_counts(), courses(results, runs).count()
    if reached.empty:  # of those that failed, it is not known how far they came
        stopped = stopped[sorted(stopped.index, key=lambda rung: int(rung.split()[-1]))]
        reached = runs["status"].isin(["pruned", "finished"]).sum() - stopped.cumsum() + stopped
    counts = {"Runs that reached it": reached, "Stopped there": stopped.reindex(reached.index, fill_value=0)}
    return pd.DataFrame(counts).map("{:,}".format).rename_axis("Rung").reset_index()


def rung_scores(results: Results, runs: pd.DataFrame) -> Picture:
    """Draw the score by which halving decided, as a line for each run that ends where it was stopped."""
    scores, traces = courses(results, runs), []
    for status, colour in [("pruned", GREY), ("finished", BLUE)]:
        own = scores[runs["status"] == status].dropna(how="all").assign(gap=np.nan)
        x = np.tile(np.arange(own.shape[1]), len(own))
        traces.append(
            Trace(
                x, own.to_numpy().ravel(), status.capitalize(), colour, "solid", "circle", size=5, width=1.3
            )
        )
    last = last_rungs(results, runs[runs["status"] == "pruned"]).loc[lambda rung: rung.isin(scores.columns)]
    if len(last):
        places, texts = scores.columns.get_indexer(last), runs.loc[last.index, "run_id"].str[:8].tolist()
        ends = runs.loc[last.index, "rung_score"].to_numpy()
        traces.append(Trace(places, ends, "Stopped here", ORANGE, symbol="x", texts=texts))
    certified = "certificate" in results.metrics
    title = "Rough certificate" if certified else "Score"
    panel = Panel(
        traces,
        Axis("Rung", ticks=dict(enumerate(scores)), span=(-0.5, scores.shape[1] - 0.5)),
        Axis(title, log=True, rate=certified),
    )
    caption = "Less is better. Halving ranks its mean over the seeds, and it proves nothing."
    return Picture("rung-scores", "What halving decided by", caption, [panel] if len(last) else [])


def _seconds(runs: Iterable[Logged]) -> list[float]:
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
