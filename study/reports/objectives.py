"""The report of a study that compares the posterior's objectives."""

import pandas as pd

from study.reports import Picture, Table
from study.results import Results, metric


def build(results: Results, runs: pd.DataFrame) -> list[Table | Picture]:
    """Return each objective's best run, for each data set and share of the rows that learns the prior."""
    keys = ["dataset", "prior_fraction", "objective"]
    best = runs.loc[runs.groupby(keys)["certificate"].idxmin()].sort_values([*keys[:2], "certificate"])
    shown = [name for name in ("certificate", "test_error", "kl") if name in best]
    cells = best[keys].assign(**{name: best[name].map(metric(name).text) for name in shown})
    caption = "The run with the best certificate for each objective."
    return [Table("objectives", caption, cells.rename(columns=lambda name: metric(name).label))]
