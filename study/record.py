"""Keeping MLflow true to the store and the ledger: each run once, at the current price of choosing."""

import math
import platform
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from study.definition import Study
from study.errors import InputError
from study.families import Choices, Output
from study.itinerary import companions_of
from study.ledger import Declared, Ledger
from study.plan import Run
from study.store import Store
from study.tracking import Logged, Tracker

_CURVE_POINTS = 100
_PACKAGES = ("boundlab", "gpytorch", "mlflow", "numpy", "ray", "torch")


class Record:
    """One study's runs in MLflow. Opening it declares `runs`, and restates what was logged before."""

    def __init__(self, study: Study, runs: Sequence[Run], out: Path, behind: Mapping[str, Choices]) -> None:
        self._study, self._family, self._store = study, study.family, Store(out)
        self._tracker, self._ledger = Tracker(out), Ledger(out, study.name)
        self._behind = behind
        earlier = self._tracker.find_study(study.name)
        if earlier and earlier.facts["family"] != study.file.family:
            raise InputError(
                f"a study named {study.name!r} of the {earlier.facts['family']} family is already recorded. "
                "Give this one another name or --out."
            )
        self.logged = {run.tags["key"]: run for run in self._tracker.runs(earlier)} if earlier else {}
        # A shared server may hold runs from other folders, and one can pick among those too.
        self._ledger.declare(
            [(key, _declared(run.tags)) for key, run in self.logged.items()]
            + [(run.key, _declared(self._tags(run))) for run in runs]
        )
        self.choices = cache(self._ledger.choices)
        facts = {
            "family": study.file.family,
            "title": study.file.title,
            "report": study.file.report,
            "notes": {"paper": study.file.note} | {name: at.note for name, at in study.file.scales.items()},
            "overridden": _overridden(study, earlier.facts.get("overridden", {}) if earlier else {}),
            "companions": [companion.name for companion in companions_of(study)],
            "planned": self._ledger.planned(),
        }
        self._experiment = self._tracker.open_study(study.name, facts)
        self.restated = sum(self._restate(run) for run in self.logged.values() if run.status == "finished")

    def is_settled(self, run: Run) -> bool:
        """Say whether the run is logged for good: finished, or failed in a way that would happen again."""
        logged = self.logged.get(run.key)
        return logged is not None and logged.status != "running" and logged.tags.get("retry") != "true"

    def settle(self, run: Run, error: str | None = None) -> bool:
        """Log the run if the store holds its end, or if `error` has kept it from that. Say whether it did."""
        outputs: dict[str, Output] = {}
        failure = None
        for stage, key in zip(self._family.stages, run.keys, strict=True):
            output = self._store.get(key, arrays=False)
            if output is None:
                if error is None:
                    return False
                self._log(run, outputs, error, retry=True)
                return True
            outputs[stage.name] = output
            if failure := output.failure:
                break
        self._log(run, outputs, failure, retry=False)
        return True

    def attach_weights(self, run: Run) -> None:
        """Copy the run's stored stages to its artifacts, unless they are there."""
        logged = self.logged[run.key]
        if logged.tags.get("weights") or not all(key in self._store for key in run.keys):
            return
        with tempfile.TemporaryDirectory() as folder:
            for stage, key in zip(self._family.stages, run.keys, strict=True):
                shutil.copyfile(self._store.path(key), Path(folder, f"{stage.name}.safetensors"))
            self._tracker.attach(logged, Path(folder))
        self._tracker.write(logged, tags={"weights": "true"})

    def _log(self, run: Run, outputs: Mapping[str, Output], failure: str | None, *, retry: bool) -> None:
        logged = self.logged.get(run.key)
        if logged is None:
            name = f"{run.data.name[:100]}-{run.key[:8]}"
            logged = self.logged[run.key] = self._tracker.start(self._experiment, name, self._tags(run))
        elif logged.status != "running":
            self._tracker.close(logged, "running")
        choices = self.choices(run.data.name, run.data.fingerprint)
        metrics = {"seconds": sum(output.seconds for output in outputs.values())}
        if not failure:
            metrics |= {name: value for output in outputs.values() for name, value in output.metrics.items()}
            metrics |= self._family.restate(metrics, choices)
        self._tracker.write(
            logged,
            settings={"dataset": run.data.name, **run.settings.model_dump()},
            metrics=metrics,
            curves={
                f"{stage}/{name}": _thinned(curve)
                for stage, output in outputs.items()
                for name, curve in output.curves.items()
            },
            tags={"failure": (failure or "")[:1000], "retry": str(retry).lower(), **_versions()},
            revision=_revision(choices),
        )
        self._tracker.close(logged, "failed" if failure else "finished")

    def _restate(self, logged: Logged) -> bool:
        choices = self.choices(logged.tags["dataset"], logged.tags["fingerprint"])
        if logged.metrics.get("runs_tried", math.inf) >= choices.runs:
            return False
        metrics = self._family.restate(logged.metrics, choices)
        self._tracker.write(logged, metrics=metrics, revision=_revision(choices))
        return True

    def _tags(self, run: Run) -> dict[str, str]:
        behind = self._behind.get(run.data.name, Choices())
        return {
            "key": run.key,
            "dataset": run.data.name,
            "fingerprint": run.data.fingerprint,
            "scale": self._study.scale,
            "prior": run.prior or "",
            "priors_behind": str(behind.priors),
            "runs_behind": str(behind.runs),
            "stages": " ".join(run.keys),
            "command": self._study.commands.get(run.data.name, ""),
        }


def _overridden(study: Study, before: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Name, by scale, the settings that a command line has ever replaced, for reports to own up to."""
    return {**before, study.scale: sorted({*before.get(study.scale, []), *study.overrides} - {"seed"})}


def _declared(tags: Mapping[str, str]) -> Declared:
    behind = int(tags["priors_behind"]), int(tags["runs_behind"])
    return Declared(tags["dataset"], tags["fingerprint"], tags["scale"], tags["prior"], *behind)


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
