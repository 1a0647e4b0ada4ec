"""Keeping MLflow true to the run_table: each run once, even if the server is away for a while."""

import math
import platform
import shutil
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path

from study.config.dependencies import companions_of
from study.config.study_file import Study
from study.engine.plan import Run
from study.engine.run_table import RunTable
from study.errors import InputError
from study.families import Choices
from study.storage.ledger import Inheritance
from study.tracking.client import Logged, StoreError, Tracker, warning_tag

_CURVE_POINTS = 100
_PACKAGES = ("boundlab", "gpytorch", "mlflow", "numpy", "ray", "torch")
_SECONDS_BETWEEN_TRIES = 5
_LAST_WAIT_SECONDS = 120


class Record(RunTable):
    """One study's runs in MLflow."""

    def __init__(
        self,
        study: Study,
        runs: Sequence[Run],
        out: Path,
        behind: Mapping[str, Inheritance],
        searched: bool = False,
        warnings: Callable[[Study, Run], list[str]] = lambda study, run: [],
    ) -> None:
        self._tracker = Tracker(out)
        earlier = self._tracker.find_study(study.name)
        if earlier and earlier.facts["family"] != study.file.family:
            raise InputError(
                f"a study named {study.name!r} of the {earlier.facts['family']} family is already recorded. "
                "Give this one another name or --out."
            )
        super().__init__(study, runs, out, behind, self._tracker.by_key(earlier) if earlier else {}, searched)
        self._unwritten: deque[Run] = deque()
        self._next_try: float | None = None  # while the server is away
        self._facts = {
            "family": study.file.family,
            "title": study.file.title,
            "report": study.file.report,
            "notes": {"paper": study.file.note} | {name: at.note for name, at in study.file.scales.items()},
            "overridden": _overridden(study, earlier.facts.get("overridden", {}) if earlier else {}),
            "companions": [companion.name for companion in companions_of(study)],
        }
        self._searched, self._warnings = searched, warnings
        self.expect({})
        for run in runs:
            logged = self.logged.get(run.key)
            if (
                logged
                and logged.status == "finished"
                and (tag := self._warning_tag(run)) != logged.tags.get("warnings", "")
            ):
                self._tracker.write(logged, tags={"warnings": tag})
        for logged in self.restated:
            choices = self.choices(logged.tags["dataset"], logged.tags["fingerprint"])
            # Dated now, it prevails even where only the confidence has changed, and so not the revision.
            dated = replace(logged, started=int(1000 * time.time()))
            metrics = self._family.restate(logged.metrics, choices)
            self._tracker.write(dated, metrics=metrics, revision=_revision(choices))

    def expect(self, more: Mapping[str, int]) -> None:
        planned = self._ledger.planned(self.logged)
        for dataset, count in more.items():
            planned[self.study.scale][dataset] += count
        self._experiment = self._tracker.open_study(self.study.name, self._facts | {"planned": planned})

    def settle(self, run: Run, error: str | None = None) -> bool:
        if not super().settle(run, error):
            return False
        self._unwritten.append(run)
        if self._next_try is None or time.monotonic() > self._next_try:
            self._catch_up()
        return True

    def close(self, best: Sequence[Run]) -> None:
        deadline = time.monotonic() + _LAST_WAIT_SECONDS
        while self._unwritten and (error := self._catch_up()):
            if time.monotonic() > deadline:
                raise error
            time.sleep(_SECONDS_BETWEEN_TRIES)
        if self._tracker.is_shared:
            self._tracker.by_key(self._experiment)  # for the twins that it deletes
        if self._searched:
            self.expect({})
        for run in best:
            self._attach_weights(run)

    def _catch_up(self) -> StoreError | None:
        """Write the runs that MLflow lacks, or else say why a server has not taken them."""
        started = time.monotonic()
        try:
            while self._unwritten:
                self._write(self._unwritten[0])
                self._unwritten.popleft()
        except StoreError as error:
            if not self._tracker.is_shared:
                raise
            if self._next_try is None:
                print("MLflow does not answer. The study goes on, and logs when it is back.", file=sys.stderr)
            # Waiting for a silent server holds up the workers, so it gets a tenth of the time at most.
            self._next_try = time.monotonic() + max(_SECONDS_BETWEEN_TRIES, 10 * (time.monotonic() - started))
            return error
        self._next_try = None
        return None

    def _write(self, run: Run) -> None:
        logged = self.logged[run.key]
        if logged.id:
            self._tracker.close(replace(logged), "running")
        else:
            name = f"{run.data.name[:100]}-{run.key[:8]}"
            created = self._tracker.start(self._experiment, name, self._tags(run))
            logged.id, logged.started = created.id, created.started
        self._tracker.write(
            logged,
            settings=logged.settings,
            metrics=logged.metrics,
            curves={
                f"{stage}/{name}": _thinned(curve)
                for stage, output in self._outputs(run).items()
                for name, curve in output.curves.items()
            },
            tags={
                "failure": logged.tags["failure"],
                "retry": logged.tags["retry"],
                "warnings": self._warning_tag(run),
                **_versions(),
            },
            revision=_revision(self.choices(run.data.name, run.data.fingerprint)),
        )
        self._tracker.close(logged, logged.status)

    def _warning_tag(self, run: Run) -> str:
        return warning_tag(self._warnings(self.study, run))

    def _attach_weights(self, run: Run) -> None:
        """Copy the run's stored stages to its artifacts, unless they are there."""
        logged = self.logged[run.key]
        if logged.tags.get("weights") or not all(key in self.store for key in run.keys):
            return
        with tempfile.TemporaryDirectory() as folder:
            for stage, key in zip(self._family.stages, run.keys, strict=True):
                shutil.copyfile(self.store.path(key), Path(folder, f"{stage.name}.safetensors"))
            self._tracker.attach(logged, Path(folder))
        self._tracker.write(logged, tags={"weights": "true"})


def logged_in(out: Path, study: str) -> dict[str, Logged]:
    """Return what MLflow holds of a study, by key."""
    tracker = Tracker(out)
    return tracker.by_key(found) if (found := tracker.find_study(study)) else {}


def _overridden(study: Study, before: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Name, by scale, the settings that a command line has ever replaced, for reports to own up to."""
    return {**before, study.scale: sorted({*before.get(study.scale, []), *study.overrides} - {"seed"})}


def _revision(choices: Choices) -> int:
    # MLflow shows a metric's highest step, and the count of runs grows with every restatement.
    return choices.runs


def _thinned(curve: list[tuple[int, float]]) -> list[tuple[int, float]]:
    return curve[:: -math.ceil(len(curve) / _CURVE_POINTS)][::-1] if curve else curve


@cache
def _versions() -> dict[str, str]:
    versions = {"version.python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[f"version.{package}"] = metadata.version(package)
        except metadata.PackageNotFoundError:
            versions[f"version.{package}"] = "not installed"
    return versions
