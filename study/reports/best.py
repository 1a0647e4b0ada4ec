"""A study's best runs, and signs that they could be bettered: by a wider grid, or by more epochs."""

from statistics import fmean
from typing import Any

import pandas as pd

from boundlab.bounds.promise import confidence_text
from study.families import Settings
from study.families.stages import Curves
from study.reports import Table, names
from study.results import Results, family_of

EDGE, IMPROVING = "‡", "§"
LEGEND = (
    f"{EDGE} The best run lies at the edge of its grid. {IMPROVING} It was still improving when it stopped."
)

_LEAST_VALUES = 3  # of two values, both are at an edge
_OUTER = 0.05  # of the values that a range was given
_NEAR = 0.05  # of all that a setting can be, from which there is little room left
_LATE = 0.2  # of a curve
_GAIN = 0.01


def build(results: Results, runs: pd.DataFrame) -> list[Table]:
    """Return the report of a family that brings none: the best runs, with the settings that vary."""
    metrics, varied = results.metrics, results.varied(runs)
    best = metrics.ranked(metrics.with_ratios(runs)).groupby("dataset").head(5)
    best = best.sort_values("dataset", kind="stable")
    shown = {metrics[name].label: best[name].map(metrics[name].text) for name in metrics.comparable(best)}
    cells = pd.DataFrame({"data set": best["dataset"], **shown, **best[varied]})
    return [Table("best", "The best runs on each data set." + remarks(results, runs), cells)]


def winners(results: Results, scale: str) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for the best run on each data set, indexed by its id, and what must be said with them."""
    runs = results.metrics.ranked(results.metrics.with_ratios(results.finished(scale)))
    columns, rows, ids, notes = results.metrics.headlines(runs), [], [], list[str]()
    columns[1:1] = [name for name in results.own if results.metrics[name].bound]
    for dataset in sorted({*results.planned[scale], *runs["dataset"]}):
        own = runs[runs["dataset"] == dataset]
        rows.append(row := {"Data set": dataset, "Runs": f"{len(own):,}"})
        ids.append(own["run_id"].iloc[0] if len(own) else "")
        for _, run in own.head(1).iterrows():
            row |= {names.plain(name): names.measure_text(name, run[name]) for name in columns}
            if pd.notna(run.get("certificate")):
                confidence, why = results.best_of(dataset)
                row["Confidence"] = confidence_text(confidence)
                notes += filter(None, [why])
            notes += [f"{dataset}: {warning}" for warning in run["warnings"].splitlines()]
    return pd.DataFrame(rows, ids).rename(columns={"Certificate": "Best certificate"}), notes


def marks(results: Results, best: pd.Series, rivals: pd.DataFrame) -> list[str]:
    """Say what a run shows, each after its sign. `rivals` are the runs that it beat, pruned ones too."""
    found, settings = [], family_of(results.family).settings
    for name in (name for name in results.varied(rivals) if name != "seed"):
        end = _end(rivals[name], best[name])
        if end and has_room(settings, name, best[name], larger=end == "largest"):
            found.append(f"{EDGE} {name} is among the {end} tried")
    curves = results.library.curves(best["run_id"])
    return found + [f"{IMPROVING} the {stage} was still improving" for stage in _improving(curves)]


def remarks(results: Results, runs: pd.DataFrame) -> str:
    """Return the marks of each data set's best run, as sentences for a caption."""
    sentences = []
    for dataset, own in results.metrics.ranked(results.metrics.with_ratios(runs)).groupby("dataset"):
        best, every = own.iloc[0], results.runs
        rivals = every[(every["dataset"] == dataset) & (every["scale"] == best["scale"])]
        if found := marks(results, best, rivals):
            sentences.append(f" The best run on {dataset} could be bettered: {'; '.join(found)}.")
    return "".join(sentences)


def has_room(settings: type[Settings], name: str, value: float, *, larger: bool) -> bool:
    """Say whether a setting could usefully be larger, or smaller, than this value."""
    rules = settings.model_fields[name].metadata if name in settings.model_fields else []
    low, high = (
        next((getattr(r, k) for r in rules for k in keys if hasattr(r, k)), None)
        for keys in (("ge", "gt"), ("le", "lt"))
    )
    if larger:
        return high is None or value < high - _NEAR * (high - (low or 0))
    return value not in (low, 0)


def _end(tried: pd.Series, value: Any) -> str | None:
    values = sorted(tried.dropna().unique()) if pd.api.types.is_any_real_numeric_dtype(tried) else []
    if len(values) < _LEAST_VALUES:
        return None
    outer = max(1, int(_OUTER * len(values)))
    return "smallest" if value in values[:outer] else "largest" if value in values[-outer:] else None


def _improving(curves: Curves) -> list[str]:
    """Judge by validation. A posterior's objective may stand in, but a prior's falls as it overfits."""
    stages = dict.fromkeys(name.partition("/")[0] for name in curves)
    judged = {stage: curves.get(f"{stage}/validation", []) for stage in stages}
    if "posterior" in judged and len(judged["posterior"]) < 2:
        judged["posterior"] = curves.get("posterior/objective", [])
    return [stage for stage, curve in judged.items() if _falls([value for _, value in curve])]


def _falls(values: list[float]) -> bool:
    """Say whether the least value comes late, and the late ones are clearly under those before them."""
    if len(values) < 2:
        return False
    count = max(1, round(_LATE * len(values)))
    late, before = values[-count:], fmean(values[-2 * count : -count])
    return min(late) == min(values) and before - fmean(late) > _GAIN * abs(before)
