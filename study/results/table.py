"""From a study's logged runs to a table with a row for each."""

import json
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
    extra = [name for name in _EXTRA if any(run.tags.get(name) for run in ordered)]
    columns = list(dict.fromkeys([*_FIRST, *settings, *metrics, *_LAST, *extra]))
    # A run that is older than a setting ran with what became its default.
    defaults = {name: f.default for name, f in family.settings.model_fields.items() if name in settings}
    runs = pd.DataFrame([defaults | _row(study, run, family.revision) for run in ordered], columns=columns)
    runs.loc[_superseded(ordered, defaults), "status"] = "superseded"
    for name in (name for name in settings if runs[name].dtype == object):  # a list cannot be grouped by
        runs[name] = runs[name].map(
            lambda value: json.dumps(value) if isinstance(value, list | dict) else value
        )
    return runs, settings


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
    if _revision(run) < revision:
        warnings.append(_OUTDATED)
    # A metric may share its name with a setting, as `draws` does. It then says what was really done.
    return {
        **run.settings,
        **run.metrics,
        "run_id": run.id,
        "study": study,
        "status": run.status,
        **{name: run.tags.get(name) for name in ("scale", "dataset", *_EXTRA, *_LAST)},
        "warnings": "\n".join(dict.fromkeys(warnings)),
    }
