"""The studies of one store, and their metrics. Reading them runs none of the user's code."""

import json
import threading
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from boundlab.models.errors import InputError, unknown
from boundlab.models.files import path_of
from study.families import Metric
from study.families.metrics import MetricSet
from study.families.registry import BUILT_IN, built_in_metrics, family_of, find_family
from study.families.stages import Curves
from study.results.record import Results
from study.results.table import table_of
from study.storage.output_dir import check_format
from study.tracking.client import tracking_uri
from study.tracking.local_store import is_database
from study.tracking.records import COMMAND_FAMILY, COMMANDS, Experiment, Logged
from study.tracking.server import Server

_RECORDED: dict[str, Metric] = {}


class Library:
    """The studies of one store. Asking again reads only what has changed, and any thread may ask."""

    def __init__(self, out: Path) -> None:
        from study.tracking.sql import Database  # late, since SQLAlchemy is slow to import

        check_format(out)
        self._reader = Database(out) if is_database(tracking_uri(out)) else Server(out)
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

    >>> from study import run
    >>> _ = run({"name": "few", "family": "erm", "grid": {"prior_epochs": 1}}, data="digits", cluster="none")
    >>> load_runs("few")["status"].tolist()
    ['finished']
    """
    return load_results(study, path_of(out)).runs


def load_results(name: str, out: Path) -> Results:
    """Read one study."""
    library = Library(out)
    studies = library.studies()
    if name not in studies:
        found = unknown("study", name, studies) if studies else "no study has run there."
        raise InputError(f"in {out}: {found} Check --out, or run it first with `boundlab grid`.")
    return library.results(studies[name])


def metrics_of(study: Experiment) -> MetricSet:
    """Return the metrics of a study's family, and those that it has recorded."""
    recorded = [Metric(**entry) for entry in study.facts.get("metrics", [])]
    _RECORDED.update({entry.name: entry for entry in recorded})
    if study.facts["family"] == COMMAND_FAMILY:  # its trials' scores, and its certificate
        validation = (each for each in find_family("erm").metrics if each.name.startswith("validation"))
        score = Metric("validation_score", role="ranks", higher=True, headline=True, places=4)
        return MetricSet((*find_family("pnn").metrics, *validation, score))
    own = find_family(name).metrics if (name := study.facts["family"]) in BUILT_IN else ()
    return MetricSet((*own, *recorded))


def metric(name: str) -> Metric:
    """Return the label and the rounding of any column or curve of the studies that have been read."""
    return built_in_metrics().get(name) or _RECORDED.get(name) or Metric(name)


def _results(study: Experiment, logged: Mapping[str, Logged], library: Library) -> Results:
    facts = study.facts
    runs, settings = table_of(study.name, family_of(facts["family"]), logged)
    if COMMANDS in facts["planned"]:
        runs["scale"] = COMMANDS
    tags = {run.tags.get("own_metrics", "[]") for run in logged.values()}
    own = [_own_metric(name) for name in sorted({name for tag in tags for name in json.loads(tag)})]
    _RECORDED.update({each.name: each for each in own})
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
        metrics=MetricSet((*metrics_of(study).metrics, *own)),
        own=[each.name for each in own],
    )


def _own_metric(name: str) -> Metric:
    """One that is called a bound is a rival of the certificate, and is rounded as that is."""
    is_rival = name.endswith("bound") and "lower" not in name
    return Metric(name, role="compares", bound="upper" if is_rival else None, rate=is_rival)


def _notes(facts: Mapping[str, Any]) -> dict[str, str]:
    notes = dict(facts["notes"])
    for scale, names in facts.get("overridden", {}).items():
        if names:
            others = f"Some runs have other values of {', '.join(names)}."
            notes[scale] = f"{notes.get(scale, '')} {others}".strip()
    return notes
