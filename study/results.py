"""Reading results. This is all that reports and dashboards see of a study, and it needs no torch or Ray."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from study.errors import InputError, unknown
from study.folder import check_format
from study.tracking import Experiment, Logged, Tracker, has_store

__all__ = ["load_runs"]

SCALES = ("paper", "laptop", "smoke")
_FIRST = ["run_id", "study", "scale", "dataset", "seed", "status", "seconds"]
_LAST = ["failure", "fingerprint"]


@dataclass(frozen=True)
class Results:
    """One study's record.

    Attributes:
        runs: A row for each finished or failed run.
        settings: Which of its columns are settings.
        report: The module in `study.reports` that draws it, or "".
        notes: By scale, how that scale differs from the paper.
        planned: By scale and data set, how many runs were declared.
        companions: The studies that run beside it, in the same `out`.
    """

    name: str
    title: str
    family: str
    report: str
    notes: Mapping[str, str]
    planned: Mapping[str, Mapping[str, int]]
    settings: list[str]
    runs: pd.DataFrame
    companions: list[str]
    out: Path

    @property
    def scales(self) -> list[str]:
        """The scales at which it has been started, largest first."""
        return [scale for scale in SCALES if scale in self.planned]

    def finished(self, scale: str) -> pd.DataFrame:
        """Return the finished runs at one scale."""
        return self.runs[(self.runs["scale"] == scale) & (self.runs["status"] == "finished")]

    def varied(self, runs: pd.DataFrame) -> list[str]:
        """Name the settings that differ among some of its runs."""
        return [name for name in self.settings if runs[name].nunique() > 1]

    def gaps(self, scale: str) -> list[str]:
        """Say, for each data set, which runs have failed or are yet to come."""
        gaps = []
        for dataset, planned in self.planned[scale].items():
            status = self.runs.loc[
                (self.runs["scale"] == scale) & (self.runs["dataset"] == dataset), "status"
            ]
            failed, missing = int((status == "failed").sum()), planned - len(status)
            parts = [f"{failed} failed"] * (failed > 0) + [f"{missing} yet to run"] * (missing > 0)
            if parts:
                gaps.append(f"{dataset}: of {planned} runs, {' and '.join(parts)}.")
        return gaps


def load_runs(study: str, out: str | PathLike[str] = "runs") -> pd.DataFrame:
    """Return a row for each finished or failed run of a study, as `study.report --csv` prints them.

    Raises ValueError if the study has not run in `out`, or on the server in MLFLOW_TRACKING_URI.
    """
    return load_results(study, Path(out)).runs


def study_names(out: Path) -> list[str]:
    """Name the studies that have been started."""
    check_format(out)
    return sorted(study.name for study in Tracker(out).studies()) if has_store(out) else []


def load_results(name: str, out: Path) -> Results:
    """Read one study."""
    names = study_names(out)
    if name not in names:
        found = unknown("study", name, names) if names else "no study has run there."
        raise InputError(f"in {out}: {found} Check --out, or run it first with `python -m study.grid`.")
    tracker = Tracker(out)
    study = next(study for study in tracker.studies() if study.name == name)
    logged = sorted((r for r in tracker.runs(study) if r.status != "running"), key=lambda r: r.tags["key"])
    settings = sorted({key for run in logged for key in run.settings} - {"dataset"})
    metrics = sorted({key for run in logged for key in run.metrics})
    columns = list(dict.fromkeys([*_FIRST, *settings, *metrics, *_LAST]))
    runs = pd.DataFrame([_row(study, run) for run in logged], columns=columns)
    facts = study.facts
    return Results(
        name=name,
        title=facts["title"] or name,
        family=facts["family"],
        report=facts["report"],
        notes=_notes(facts),
        planned=facts["planned"],
        settings=settings,
        runs=runs,
        companions=facts.get("companions", []),
        out=out,
    )


def _notes(facts: Mapping[str, Any]) -> dict[str, str]:
    notes = dict(facts["notes"])
    for scale, names in facts.get("overridden", {}).items():
        if names:
            notes[scale] = (
                f"{notes.get(scale, '')} Some runs have other values of {', '.join(names)}.".strip()
            )
    return notes


def _row(study: Experiment, run: Logged) -> dict[str, Any]:
    # A metric may share its name with a setting, as `draws` does. It then says what was really done.
    return {
        **run.settings,
        **run.metrics,
        "run_id": run.id,
        "study": study.name,
        "status": run.status,
        **{name: run.tags.get(name) for name in ("scale", "dataset", *_LAST)},
    }
