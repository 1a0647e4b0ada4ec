"""A search as it goes: the best result so far, and halving's rungs."""

import pandas as pd

from boundlab.dashboards import measures, names, panels, text
from boundlab.dashboards.charts import search as charts
from boundlab.dashboards.live import Visit
from boundlab.dashboards.scope import NothingToShowError, choose_scope, choose_study, nothing_finished
from study.tracking.records import Experiment

TITLE = "Search"
_CURVES = 12  # from each rung


def suits(study: Experiment) -> bool:
    return True


def show(visit: Visit) -> None:
    scope = choose_scope(results := choose_study(visit, suits, "No study has run here.", "e1"))
    scope.heading()
    if (runs := scope.runs).empty:
        raise nothing_finished(runs)
    runs = runs.iloc[
        pd.Series([results.logged[key].started for key in runs["run_id"]]).argsort(kind="stable")
    ]
    ranking = [name for name in results.metrics.comparable(runs) if results.metrics[name].role == "ranks"]
    pruned, finished = (runs[runs["status"] == status] for status in ("pruned", "finished"))
    if not ranking and pruned.empty:
        raise NothingToShowError("No run here has a result to rank it by yet.")
    if ranking:
        measure = results.metrics[max(ranking, key=lambda name: runs[name].count())]
        spent, best = (
            pd.Series(charts.cpu_seconds(results.logged[key] for key in runs["run_id"]), runs.index),
            results.metrics.ranked(runs, measure.name).iloc[0],
        )
        panels.figures(
            {
                f"Best {measure.label.lower()}": measures.measure_text(measure.name, best[measure.name]),
                "Runs finished": f"{len(finished):,}",
                "Stopped early": f"{len(pruned):,}",
            }
        )
        caption = "Runs in the order in which they ended."
        panels.chart("The best so far", "best-so-far", charts.best_so_far(spent, runs, measure), caption)
    if pruned.empty:
        text.note("No run was stopped early here. With --search halving, its rungs show below.")
        return
    stopped = pruned["rung"].astype(int).value_counts().sort_index()
    rungs = pd.DataFrame(
        {
            "Rung, in steps": stopped.index,
            "Runs that reached it": len(runs) - stopped.cumsum().to_numpy() + stopped.to_numpy(),
            "Stopped there": stopped.to_numpy(),
        }
    )
    panels.small_table("Halving's rungs", "rungs", rungs.map("{:,}".format))
    sample = pd.concat([pruned.groupby("rung").head(_CURVES), results.metrics.ranked(finished).head(_CURVES)])
    curves = [
        (status, results.library.curves(key))
        for key, status in zip(sample["run_id"], sample["status"], strict=True)
    ]
    staged = [name for _, found in curves[:1] for name in found]
    if name := next((n for n in staged if n == "posterior/objective"), staged[-1] if staged else None):
        figure = charts.pruned_curves(
            [(status, found[name]) for status, found in curves if name in found],
            names.plain(name),
            stopped.index,
        )
        panels.chart(
            "Where runs stopped",
            "pruned-curves",
            figure,
            f"Up to {_CURVES} runs from each rung, and the best that finished.",
        )
