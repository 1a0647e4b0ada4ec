"""What a study's runs show about its settings."""

from collections.abc import Sequence

import pandas as pd

from boundlab.dashboards import names
from study.families import Metric, Settings
from study.reports.marks import has_room

_NOTABLE = 0.05  # of the variance


def weightiest(runs: pd.DataFrame, settings: Sequence[str], measure: str) -> list[str]:
    """Order settings by how far the measure's mean differs between their values."""
    ranks = runs[measure].rank()

    def weight(name: str) -> float:
        values = pd.qcut(runs[name], 4, duplicates="drop") if names.is_continuous(runs[name]) else runs[name]
        return -ranks.groupby(values, dropna=False).transform("mean").var(ddof=0)

    return sorted(settings, key=weight)


def suggestion(runs: pd.DataFrame, name: str, share: float, measure: Metric, settings: type[Settings]) -> str:
    """Say what to try with a setting, given all runs that were tried, the best first, and its importance."""
    column, best = runs[name], runs[name].iloc[0]
    if name == "seed":
        return "Chance: nothing to tune"
    if share < _NOTABLE:
        return "Matters little: one value will do"
    if not names.is_numeric(column) or best not in (column.min(), column.max()):
        return "Keep it"
    larger = best == column.max()
    slope = column.corr(runs[measure.name], "spearman") * (1 if measure.higher else -1)
    if not slope * (1 if larger else -1) > 0:
        return "Best at the edge, but the other runs do not lean that way"
    if not has_room(settings, name, best, larger=larger):
        return "Best near its limit: keep it"
    return f"Best at the edge: try {'larger' if larger else 'smaller'}"
