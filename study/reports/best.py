"""The report of a family that brings none: the best runs on each data set."""

import pandas as pd

from study.reports import Picture, Table
from study.reports.marks import remarks
from study.results import Results


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return one table, with the settings that vary."""
    metrics, varied = results.metrics, results.varied(runs)
    best = metrics.ranked(metrics.with_ratios(runs)).groupby("dataset").head(5)
    best = best.sort_values("dataset", kind="stable")
    shown = {metrics[name].label: best[name].map(metrics[name].text) for name in metrics.comparable(best)}
    cells = pd.DataFrame({"data set": best["dataset"], **shown, **best[varied]})
    return [Table("best", "The best runs on each data set." + remarks(results, runs), cells)]
