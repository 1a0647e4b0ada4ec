"""Which settings matter, how, and what to try next."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from study.families import Metric, Settings
from study.reports import names
from study.reports.best import has_room
from study.reports.picture import BLUE, GREY, ORANGE, SKY, Axis, Panel, Picture, Trace, band, bar

_NOTABLE = 0.05  # of the variance
_TICKS = 5
_LEAST_POINTS = 16
_MOST_CATEGORIES = 12  # a number with more values is a scale, or each run would be a category of its own


def importances(runs: pd.DataFrame, settings: Sequence[str], score: str) -> dict[str, float]:
    """Return each setting's share of the variance in `score` that settings explain one by one, largest first.

    It is empty where the runs have nothing to compare.
    """
    runs = runs[np.isfinite(runs[score])]
    varied = [name for name in settings if name != "seed" and runs[name].nunique(dropna=False) > 1]
    codes = pd.DataFrame({name: names.levels(runs[name]).cat.codes for name in varied})
    if codes.empty or runs[score].nunique() < 2:
        return {}
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, BaseDistribution] = {
        name: IntDistribution(0, last)
        if last >= _MOST_CATEGORIES and runs[name].dtype.kind in "if"
        else CategoricalDistribution(range(last + 1))
        for name, last in codes.max().to_dict().items()
    }
    # The forest takes small differences for none, and of few runs a tree may draw only equal ones.
    scores = (runs[score] - runs[score].min()) / np.ptp(runs[score])
    points = list(zip(codes.to_dict("records"), scores, strict=True))
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(params=params, distributions=distributions, value=value)
        for params, value in points * math.ceil(_LEAST_POINTS / len(points))
    )
    evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, max_depth=8, seed=0)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


def weightiest(runs: pd.DataFrame, settings: Sequence[str], measure: str) -> list[str]:
    """Order settings by how far the measure's mean differs between their values."""
    ranks = runs[measure].rank()

    def weight(name: str) -> float:
        values = pd.qcut(runs[name], 4, duplicates="drop") if names.is_continuous(runs[name]) else runs[name]
        return -ranks.groupby(values, dropna=False).transform("mean").var(ddof=0)

    return sorted(settings, key=weight)


def suggestion(
    runs: pd.DataFrame,
    name: str,
    share: float,
    measure: Metric,
    settings: type[Settings],
    varied: Sequence[str] = (),
) -> str:
    """Say what to try with a setting, given all runs that were tried, the best first, and its importance."""
    column, best = runs[name], runs[name].iloc[0]
    for other in (other for other in varied if other != name and 2 * runs[other].nunique() <= len(runs)):
        if column.groupby(runs[other], dropna=False).nunique(dropna=False).max() == 1:
            return f"No advice: it only changes with {other}"
    if pd.isna(best):
        return "No advice: the best run has none"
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


def importance(shares: Mapping[str, float]) -> Picture:
    """Draw each setting's share as a bar."""
    bars = [bar(row, 0, share) for row, share in enumerate(shares.values())]
    texts = [f"{share:.0%}" for share in shares.values()]
    bars.append(Trace([*shares.values()], range(len(shares)), texts=texts, label="right"))
    across = Axis("Share of the variance", ticks={}, span=(0, 1.4 * max(shares.values())))
    panel = Panel(bars, across, Axis.of_rows([names.plain(name) for name in shares]))
    return Picture("importance", "Importance", "Optuna's fANOVA, one setting at a time.", [panel])


def effects(runs: pd.DataFrame, settings: Sequence[str], measure: Metric, *, log: bool) -> Picture:
    """Draw the best and the quartiles of a measure against each setting, on one scale."""
    panels = []
    for setting in settings:
        by = runs[measure.name].groupby(names.groups(runs[setting]))
        median, best = by.median(), by.max() if measure.higher else by.min()
        x = range(len(median))
        traces = [band(x, by.quantile(0.25), by.quantile(0.75), name="Middle half", opacity=0.28)]
        for name, y, colour, symbol in [
            ("Median", median, BLUE, "circle"),
            ("Best", best, ORANGE, "diamond"),
        ]:
            traces.append(Trace(x, y, name, colour, "solid", symbol, texts=list(map(measure.shown, y))))
        across = Axis(names.plain(setting), ticks=dict(enumerate(median.index)))
        panels.append(Panel(traces, across, Axis(measure.label, log, measure.rate)))
    caption = "Over all runs with that value, whatever their other settings."
    return Picture(
        "effects", "The effect of each", caption, panels, 2 if len(panels) == 4 else 3, shared=True
    )


def parallel(runs: pd.DataFrame, settings: Sequence[str], measure: str) -> Picture:
    """Draw each run as a line through its settings to its result. The runs come sorted, best first.

    These are plain lines, since Plotly's own need WebGL, and a projector loses their hairlines.
    """
    columns, count = [*settings, measure], len(runs)
    axes = [
        _scale(runs[name], name) if name == measure or names.is_continuous(runs[name]) else _steps(runs[name])
        for name in columns
    ]
    # A gap after each run lets one trace hold many.
    heights = np.column_stack([*(height for height, _ in axes), np.full(count, np.nan)]).astype(np.float32)
    width, tenth, half = float(np.clip(14 / np.sqrt(count), 0.3, 2)), -(-count // 10), -(-count // 2)
    traces = [
        Trace(
            np.tile(np.arange(len(columns) + 1), len(lines)),
            lines.ravel(),
            name,
            colour,
            "solid",
            width=thick,
            opacity=opacity,
        )
        for name, lines, colour, opacity, thick in [
            ("The rest", heights[half:], GREY, 0.4, width),
            ("The better half", heights[tenth:half], SKY, 0.55, width),
            ("The best tenth", heights[1:tenth], BLUE, 1, 1.3 * width),
            ("The best run", heights[:1], ORANGE, 1, 3.5),
        ]
        if len(lines)
    ]
    for place, (_, ticks) in enumerate(axes):
        y, texts = zip(*ticks, strict=True)
        scale = Trace([place] * len(y), y, "", GREY, "solid", "circle", width=1, texts=texts, label="left")
        traces.append(replace(scale, label="right") if place == len(settings) else scale)
    room = 0.08 * len(columns)
    across = Axis(ticks=dict(enumerate(map(names.plain, columns))), span=(-room, len(settings) + room))
    caption = "A line for each run, with the settings that matter most nearest to its result."
    return Picture("parallel", "All settings at once", caption, [Panel(traces, across, Axis(ticks={}))])


def _scale(column: pd.Series, name: str) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """Return each run's height on an axis of numbers, and the axis's ticks."""
    low, high = column.min(), column.max()
    log = 0 < 5 * low < high
    ticks = (np.geomspace if log else np.linspace)(low, high, _TICKS if high > low else 1)
    values, marks = (np.log(a) if log else a for a in (column.to_numpy(float), ticks))
    length = marks[-1] - marks[0] or 1
    labels = [
        ((mark - marks[0]) / length, names.measure_text(name, t))
        for mark, t in zip(marks, ticks, strict=True)
    ]
    return (values - marks[0]) / length, labels


def _steps(column: pd.Series) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """The same for an axis with a step for each value."""
    levels = names.levels(column).cat
    steps = np.linspace(0, 1, len(levels.categories))
    # The runs of a grid would hide each other, so each is set a little aside.
    aside = np.linspace(-0.03, 0.03, len(column))
    return steps[levels.codes] + aside, list(zip(steps, levels.categories, strict=True))
