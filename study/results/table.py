"""From a study's logged runs to a table with a row for each."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd

from boundlab.bounds.promise import majority_warning
from study.families import Family
from study.tracking.records import Logged

_FIRST = ["run_id", "study", "scale", "dataset", "seed", "status", "seconds"]
_LAST = ["failure", "fingerprint", "warnings"]
_EXTRA = ["code", "traceback", "device"]  # columns only where some run has them
_OUTDATED = "An earlier release computed this run, and its result may be wrong. Run the study again."


def table_of(study: str, family: Family, logged: Mapping[str, Logged]) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and which of its columns are settings."""
    ordered = sorted(logged.values(), key=lambda run: run.tags["key"])
    settings = sorted(set[str]().union(*(run.settings for run in ordered)) - {"dataset"})
    metrics = sorted(set[str]().union(*(run.metrics for run in ordered)))
    if not any(run.status == "finished" for run in ordered):  # a script may sort by these all the same
        metrics += [metric.name for metric in family.metrics if not metric.ratio]
    metrics += ["rung_score"] if any("rungs" in run.tags for run in ordered) else []
    extra = [name for name in _EXTRA if any(run.tags.get(name) for run in ordered)]
    columns = list(dict.fromkeys([*_FIRST, *settings, *metrics, *_LAST, *extra]))
    # A run that is older than a setting ran with what became its default.
    defaults = {name: f.default for name, f in family.settings.model_fields.items() if name in settings}
    rows = [defaults | _row(study, run, family.revision) for run in ordered]
    rows = [row | dict.fromkeys(family.settings.lacking(row), math.nan) for row in rows]
    runs = pd.DataFrame(rows, columns=columns)
    if any("own_metrics" in run.tags for run in ordered):  # MLflow stores infinity as the largest number
        runs[metrics] = runs[metrics].replace(
            [sys.float_info.max, -sys.float_info.max], [math.inf, -math.inf]
        )
    runs.loc[_superseded(ordered, defaults), "status"] = "superseded"
    for name in (name for name in settings if runs[name].dtype == object):  # a list cannot be grouped by
        runs[name] = runs[name].map(
            lambda value: json.dumps(value) if isinstance(value, list | dict) else value
        )
    return runs, settings


def rungs_of(run: Logged) -> list[tuple[str, float]]:
    """Return the rungs at which halving scored a run, each with that score, of which less is better."""
    return json.loads(run.tags.get("rungs", "[]"))


def _revision(run: Logged) -> int:
    return int(run.tags.get("revision", 0))


def _superseded(runs: list[Logged], defaults: dict[str, Any]) -> list[int]:
    """Return the places of the runs that have been computed again, after a stage's version was raised."""
    if len({*map(_revision, runs)}) < 2:
        return []
    points = [
        json.dumps([run.tags["fingerprint"], run.tags["scale"], defaults | run.settings], sort_keys=True)
        for run in runs
    ]
    latest = dict(sorted(zip(points, map(_revision, runs), strict=True)))
    return [place for place, run in enumerate(runs) if _revision(run) < latest[points[place]]]


def _row(study: str, run: Logged, revision: int) -> dict[str, Any]:
    warnings = [*run.tags.get("warnings", "").splitlines(), *majority_warning(run.metrics)]
    if trouble := run.tags.get("own_trouble"):
        warnings.append(trouble)
    if _revision(run) < revision:
        warnings.append(_OUTDATED)
    # A metric may share its name with a setting, as `draws` does. It then says what was really done.
    return {
        **run.settings,
        **run.metrics,
        **({"rung_score": rungs[-1][1]} if (rungs := rungs_of(run)) else {}),
        "run_id": run.id,
        "study": study,
        "status": run.status,
        **{name: run.tags.get(name) for name in ("scale", "dataset", *_EXTRA, *_LAST)},
        "warnings": "\n".join(dict.fromkeys(warnings)),
    }
