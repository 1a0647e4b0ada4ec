"""Reading results. This is all that reports and dashboards see of a study, and it needs no torch or Ray."""

import json
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from boundlab.bounds.promise import majority_warning, picked_among
from study.errors import InputError, unknown
from study.families import Family, Metric
from study.families.metrics import MetricSet
from study.families.registry import BUILT_IN, built_in_metrics, find_family, registered
from study.families.stages import Curves
from study.storage.output_dir import check_format
from study.tracking.readers import open_reader
from study.tracking.records import Experiment, Logged

SCALES = ("paper", "laptop", "smoke")
_FIRST = ["run_id", "study", "scale", "dataset", "seed", "status", "seconds"]
_LAST = ["failure", "fingerprint", "warnings"]
_EXTRA = ["code", "traceback", "device"]  # columns only where some run has them
_RECORDED: dict[str, Metric] = {}
_OUTDATED = "An earlier release computed this run, and its result may be wrong. Run the study again."


@dataclass(frozen=True, eq=False)
class Results:
    """One study's record.

    Attributes:
        runs: A row for each run that has ended.
        settings: Which of its columns are settings.
        report: The module in `study.reports` that draws it, or "".
        notes: By scale, how that scale differs from the paper.
        planned: By scale and data set, how many runs were declared.
        companions: The studies that run beside it, in the same `library`.
        logged: The runs as MLflow has them, by id.
        metrics: The label, direction and rounding of its results.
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
    library: "Library"
    logged: Mapping[str, Logged] = field(default_factory=dict)
    metrics: MetricSet = field(default_factory=MetricSet)

    @property
    def scales(self) -> list[str]:
        """The scales at which it has been started, largest first."""
        return [scale for scale in SCALES if scale in self.planned]

    @property
    def is_of_commands(self) -> bool:
        """Whether it logs `certify`, `audit` or `regress`, and is no study."""
        return self.family == "search"

    def finished(self, scale: str) -> pd.DataFrame:
        """Return the finished runs at one scale."""
        return self.runs[(self.runs["scale"] == scale) & (self.runs["status"] == "finished")]

    def varied(self, runs: pd.DataFrame) -> list[str]:
        """Name the settings that differ among some of its runs."""

        def differs(name: str) -> bool:  # as it was set: the column `draws` also varies with the rows
            values = (self.logged[run].settings.get(name) for run in ids)
            first = next(values)
            return any(value != first for value in values)

        ids = runs["run_id"].tolist()
        return [name for name in self.settings if runs[name].nunique(dropna=False) > 1 and differs(name)]

    def warnings(self, runs: pd.DataFrame) -> list[str]:
        """Return each warning of some runs once, with the data set and how many of its runs have it."""
        found = []
        for dataset, own in runs.groupby("dataset") if "warnings" in runs else []:
            counts = Counter(line for lines in own["warnings"].dropna() for line in lines.splitlines())
            found += [
                f"{dataset}, {count:,} of {len(own):,} runs: {line}" for line, count in counts.most_common(8)
            ]
        return found

    def confidence(self, run: pd.Series) -> float:
        """Return the probability with which a run's certificate holds, as its command stated it."""
        rivals = self._certified(run["dataset"]) if not self.is_of_commands else run.to_frame().T
        return min(1 - (rivals["delta"].max() + rivals["delta_mc"].max()), run.get("confidence", 1))

    def best_of(self, dataset: str) -> tuple[float, str]:
        """Return the confidence of the best certificate on a data set, and why if that is not its own."""
        runs = self._certified(dataset)
        if not self.is_of_commands or len(runs) < 2:
            return min(
                (self.confidence(run) for _, run in runs.nsmallest(1, "certificate").iterrows()), default=0
            ), ""
        return picked_among((runs["delta"] + runs["delta_mc"]).tolist())

    def _certified(self, dataset: str) -> pd.DataFrame:
        runs = self.runs.reindex(columns=["dataset", "certificate", "delta", "delta_mc"])
        runs = runs.assign(**self.runs.filter(["confidence"]))
        return runs[runs["dataset"] == dataset].dropna(subset="certificate")

    def gaps(self, scale: str) -> list[str]:
        """Say, for each data set, which runs have failed or are yet to come."""
        gaps = []
        for dataset, planned in self.planned[scale].items():
            status = self.runs.loc[
                (self.runs["scale"] == scale) & (self.runs["dataset"] == dataset), "status"
            ]
            failed, missing = int((status == "failed").sum()), planned - len(status)
            if parts := [
                f"{count} {what}"
                for what, count in [("failed", failed), ("yet to run", missing)]
                if count > 0
            ]:
                gaps.append(f"{dataset}: of {planned} runs, {' and '.join(parts)}.")
        return gaps


class Library:
    """The studies of one store. Asking again reads only what has changed, and any thread may ask."""

    def __init__(self, out: Path) -> None:
        check_format(out)
        self._reader = open_reader(out)
        self._locks: dict[str, threading.Lock] = {}
        self._last: dict[str, tuple[Experiment, Results]] = {}

    def studies(self) -> dict[str, Experiment]:
        """Return the studies that have been started, by name."""
        return {study.name: study for study in sorted(self._reader.studies(), key=lambda study: study.name)}

    def results(self, study: Experiment) -> Results:
        """Read one study. While nothing in it changes, the answer is the very same object."""
        with self._locks.setdefault(study.id, threading.Lock()):
            logged, last = self._reader.ended(study), self._last.get(study.id)
            if last is None or last[0] != study or last[1].logged is not logged:
                last = self._last[study.id] = study, _results(study, logged, self)
            return last[1]

    def curves(self, run_id: str) -> Curves:
        """Return a run's curves, each named STAGE/NAME."""
        return self._reader.curves(run_id)


def load_runs(study: str, out: str | PathLike[str] = "runs") -> pd.DataFrame:
    """Return a row for each run that has ended of a study, as `boundlab report --csv` prints them.

    Raises ValueError if the study has not run in `out`, or on the server in MLFLOW_TRACKING_URI.
    """
    return load_results(study, Path(out)).runs


def load_results(name: str, out: Path) -> Results:
    """Read one study."""
    library = Library(out)
    studies = library.studies()
    if name not in studies:
        found = unknown("study", name, studies) if studies else "no study has run there."
        raise InputError(f"in {out}: {found} Check --out, or run it first with `boundlab grid`.")
    return library.results(studies[name])


def family_of(name: str) -> Family:
    """Return the family on a record. One in a user's file is a plain Family, as reading runs no such code."""
    return find_family(name) if name in registered() else Family()


def metrics_of(study: Experiment) -> MetricSet:
    """Return the metrics of a study's family, and those that it has recorded."""
    recorded = [Metric(**entry) for entry in study.facts.get("metrics", [])]
    _RECORDED.update({entry.name: entry for entry in recorded})
    own = find_family(name).metrics if (name := study.facts["family"]) in BUILT_IN else ()
    return MetricSet((*own, *recorded))


def metric(name: str) -> Metric:
    """Return the label and the rounding of any column or curve of the studies that have been read."""
    return built_in_metrics().get(name) or _RECORDED.get(name) or Metric(name)


def _results(study: Experiment, logged: Mapping[str, Logged], library: Library) -> Results:
    ordered = sorted(logged.values(), key=lambda run: run.tags["key"])
    settings = sorted(set[str]().union(*(run.settings for run in ordered)) - {"dataset"})
    metrics = sorted(set[str]().union(*(run.metrics for run in ordered)))
    extra = [name for name in _EXTRA if any(run.tags.get(name) for run in ordered)]
    own = {name for tag in {run.tags.get("own_metrics", "[]") for run in ordered} for name in json.loads(tag)}
    columns = list(dict.fromkeys([*_FIRST, *settings, *metrics, *_LAST, *extra]))
    facts, family = study.facts, family_of(study.facts["family"])
    # A run that is older than a setting ran with what became its default.
    defaults = {name: f.default for name, f in family.settings.model_fields.items() if name in settings}
    runs = pd.DataFrame([defaults | _row(study, run, family.revision) for run in ordered], columns=columns)
    runs.loc[_superseded(ordered, defaults), "status"] = "superseded"
    for name in (name for name in settings if runs[name].dtype == object):  # a list cannot be grouped by
        runs[name] = runs[name].map(
            lambda value: json.dumps(value) if isinstance(value, list | dict) else value
        )
    return Results(
        name=study.name,
        title=facts["title"] or study.name,
        family=facts["family"],
        report=facts["report"],
        notes=_notes(facts),
        planned=facts["planned"],
        settings=settings,
        runs=runs,
        companions=facts.get("companions", []),
        library=library,
        logged=logged,
        metrics=MetricSet(
            (*metrics_of(study).metrics, *(Metric(name, role="compares") for name in sorted(own)))
        ),
    )


def _notes(facts: Mapping[str, Any]) -> dict[str, str]:
    notes = dict(facts["notes"])
    for scale, names in facts.get("overridden", {}).items():
        if names:
            notes[scale] = (
                f"{notes.get(scale, '')} Some runs have other values of {', '.join(names)}.".strip()
            )
    return notes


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


def _row(study: Experiment, run: Logged, revision: int) -> dict[str, Any]:
    warnings = [*run.tags.get("warnings", "").splitlines(), *majority_warning(run.metrics)]
    if _revision(run) < revision:
        warnings.append(_OUTDATED)
    # A metric may share its name with a setting, as `draws` does. It then says what was really done.
    return {
        **run.settings,
        **run.metrics,
        "run_id": run.id,
        "study": study.name,
        "status": run.status,
        **{name: run.tags.get(name) for name in ("scale", "dataset", *_EXTRA, *_LAST)},
        "warnings": "\n".join(dict.fromkeys(warnings)),
    }
