"""Keeping MLflow true to a run table."""

import math
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from study.config.dependencies import companions_of
from study.config.study_file import Study
from study.engine.plan import Run
from study.engine.run_table import Listener, RunTable
from study.families import Choices, Metric
from study.families.registry import BUILT_IN
from study.tracking.client import Tracker
from study.tracking.logger import Logger
from study.tracking.records import Logged, warning_tag

_CURVE_POINTS = 100
_OWN = ("own_metrics", "metrics_code", "own_trouble")
_LAST_WAIT_SECONDS = 120


class StudyLog(Listener):
    """Writes one study's runs to MLflow. `warnings` gives what must be said with a run's result."""

    def __init__(
        self, out: Path, warnings: Callable[[Study, Run], list[str]] = lambda study, run: []
    ) -> None:
        self._out, self._warnings = out, warnings

    def earlier(self, study: Study) -> Mapping[str, Logged]:
        self._logger = Logger(self._out, study.name, study.file.family)
        self._tracker, found = self._logger.tracker, self._logger.found
        self._facts = {
            "title": study.file.title,
            "report": study.file.report,
            "notes": {"paper": study.file.note} | {name: at.note for name, at in study.file.scales.items()},
            "overridden": _overridden(study, found.facts.get("overridden", {}) if found else {}),
            "companions": [companion.name for companion in companions_of(study)],
            # Readers run none of the user's code, so they learn its metrics from here.
            "metrics": [] if study.file.family in BUILT_IN else [_changed(m) for m in study.family.metrics],
        }
        return self._logger.earlier

    def opened(self, table: RunTable) -> None:
        self._table = table
        self.expect({})
        for run in table.runs:
            logged = table.logged.get(run.key)
            finished = logged and logged.status == "finished"
            if logged and finished and (tag := self._warning_tag(run)) != logged.tags.get("warnings", ""):
                self._tracker.write(logged, tags={"warnings": tag})
        for logged, metrics in table.restated:
            choices = table.choices(logged.tags["dataset"], logged.tags["fingerprint"])
            # Dated now, it prevails even where the count of runs, and so the revision, is as before.
            dated, own = replace(logged, started=int(1000 * time.time())), _tags(logged, _OWN)
            self._tracker.write(dated, metrics=metrics, tags=own, revision=_revision(choices))
            if own:  # readers notice a new end time
                self._tracker.close(logged, logged.status)

    def expect(self, more: Mapping[str, int]) -> None:
        study, planned = self._table.study, self._table.ledger.planned(self._table.logged)
        for dataset, count in more.items():
            planned[study.scale][dataset] += count
        self._logger.describe(self._facts | {"planned": planned})

    def settled(self, run: Run, error: str | None) -> None:
        logged = self._table.logged[run.key]
        logged.tags["warnings"] = self._warning_tag(run)
        curves = {
            f"{stage}/{name}": _thinned(curve)
            for stage, output in self._table.outputs(run).items()
            for name, curve in output.curves.items()
        }
        revision = _revision(self._table.choices(run.data.name, run.data.fingerprint))
        self._logger.write(f"{run.data.name[:100]}-{run.key[:8]}", logged, curves, revision)

    def closed(self, best: Sequence[Run]) -> None:
        self._logger.flush(_LAST_WAIT_SECONDS)
        if self._tracker.is_shared:
            self._tracker.by_key(self._logger.experiment)  # for the twins that it deletes
        if self._table.searched:
            self.expect({})
        for run in best:
            self._attach_weights(run)

    def _warning_tag(self, run: Run) -> str:
        return warning_tag(self._warnings(self._table.study, run))

    def _attach_weights(self, run: Run) -> None:
        """Copy the run's stored stages to its artifacts, unless they are there."""
        logged = self._table.logged[run.key]
        if logged.tags.get("weights") or not all(key in self._table.store for key in run.keys):
            return
        with tempfile.TemporaryDirectory() as folder:
            for stage, key in zip(self._table.family.stages, run.keys, strict=True):
                shutil.copyfile(self._table.store.path(key), Path(folder, f"{stage.name}.safetensors"))
            self._tracker.attach(logged, Path(folder))
        self._tracker.write(logged, tags={"weights": "true"})


def logged_in(out: Path, study: str) -> dict[str, Logged]:
    """Return what MLflow holds of a study, by key."""
    tracker = Tracker(out)
    return tracker.by_key(found) if (found := tracker.find_study(study)) else {}


def _overridden(study: Study, before: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Name, by scale, the settings that a command line has ever replaced, for reports to own up to."""
    return {**before, study.scale: sorted({*before.get(study.scale, []), *study.overrides} - {"seed"})}


def _changed(metric: Metric) -> dict[str, Any]:
    return {
        name: value for name, value in vars(metric).items() if value not in (None, False) or name == "places"
    }


def _tags(logged: Logged, names: Sequence[str]) -> dict[str, str]:
    return {name: logged.tags[name] for name in names if name in logged.tags}


def _revision(choices: Choices) -> int:
    # MLflow shows a metric's highest step, and the count of runs grows with every restatement.
    return choices.runs


def _thinned(curve: list[tuple[int, float]]) -> list[tuple[int, float]]:
    return curve[:: -math.ceil(len(curve) / _CURVE_POINTS)][::-1] if curve else curve
