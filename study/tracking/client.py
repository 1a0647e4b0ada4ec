"""MLflow: one experiment for each study, and one run for each grid point."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from boundlab.models.errors import InputError
from study.tracking import local_store
from study.tracking.records import (
    FORMAT,
    PREFIX,
    STATUSES,
    Experiment,
    Logged,
    experiment_of,
    logged_of,
    setting_text,
)

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
"""The environment in which MLflow calls no outside host."""

_LIBRARIES = ("mlflow", "sqlalchemy", "sqlite3")
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


class StoreError(InputError):
    """MLflow could not be reached or written."""


def tracking_uri(out: Path) -> str:
    """Return MLFLOW_TRACKING_URI, or else the SQLite file in the output folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or local_store.sqlite_uri(out.absolute() / "mlflow.db")


def has_store(out: Path) -> bool:
    """Say whether there is a store to read. Opening one that is not there would create it."""
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or os.path.isfile(out / "mlflow.db")  # noqa: PTH113


class Tracker:
    """A connection to the MLflow store of an output folder."""

    def __init__(self, out: Path) -> None:
        for name, value in (QUIET | _PATIENCE).items():
            os.environ.setdefault(name, value)
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        self._out, self._uri = out.absolute(), tracking_uri(out)
        self._is_own = not os.environ.get("MLFLOW_TRACKING_URI")
        self.is_shared = not self._uri.startswith(("sqlite:", "file:"))
        with reaching(self._out):
            if self._is_own:
                local_store.prepare(self._out / "mlflow.db", f"{PREFIX}study")
            elif local_store.is_database(self._uri):
                local_store.check_named(self._uri)

    @cached_property
    def _client(self) -> Any:
        return local_store.quiet_mlflow().MlflowClient(self._uri)

    def studies(self) -> list[Experiment]:
        """Return the studies in the store."""
        tag = f"{PREFIX}study"
        if self._is_own:
            with self._sqlite() as store:
                return [experiment_of(*each) for each in local_store.tagged_experiments(store, tag)]
        with reaching(self._out):
            found = list(pages(self._client.search_experiments))
        return [experiment_of(e.experiment_id, e.name, e.tags[tag]) for e in found if tag in e.tags]

    def find_study(self, name: str) -> Experiment | None:
        """Return the study of that name, if it has ever run."""
        return next((study for study in self.studies() if study.name == name), None)

    def open_study(self, name: str, facts: Mapping[str, Any]) -> Experiment:
        """Create the study's experiment if it is new, and record facts about it."""
        location = (self._out / "artifacts" / name).as_uri()
        tags = {
            f"{PREFIX}study": json.dumps({"format": FORMAT, **facts}),
            # Tells the MLflow UI to open on the table of runs, not on its pages for language models.
            "mlflow.experimentKind": "custom_model_development",
        }
        if self._is_own:
            with self._sqlite() as store:
                identifier = local_store.tag_experiment(store, name, location, tags)
        else:
            identifier = self._tag_experiment(name, location, tags)
        if identifier is None:
            raise InputError(
                f"the MLflow experiment {name!r} was deleted. Restore it with "
                "`mlflow experiments restore`, or give the study another name or --out."
            )
        return Experiment(identifier, name, dict(facts))

    def rename_study(self, study: Experiment, name: str) -> None:
        """Give a study another name."""
        with reaching(self._out):
            self._client.rename_experiment(study.id, name)

    def delete_study(self, study: Experiment) -> None:
        """Move a study to MLflow's bin, under another name, since the bin keeps its names taken."""
        self.rename_study(study, f"{study.name} (deleted, {study.id})")
        with reaching(self._out):
            self._client.delete_experiment(study.id)

    def runs(self, study: Experiment) -> list[Logged]:
        """Return all of a study's runs, without their curves."""
        with reaching(self._out):
            found = pages(self._client.search_runs, [study.id], max_results=5000)
            return [logged_of(run) for run in found if f"{PREFIX}key" in run.data.tags]

    def find_run(self, identifier: str) -> tuple[Experiment, Logged] | None:
        """Return the run with that id, and its study."""
        if not identifier.isalnum():
            return None
        studies = {study.id: study for study in self.studies()}
        with reaching(self._out):
            found = self._client.search_runs(list(studies), f"run_id = '{identifier}'") if studies else []
        return (studies[found[0].info.experiment_id], logged_of(found[0])) if found else None

    def by_key(self, study: Experiment) -> dict[str, Logged]:
        """Return a study's runs by key. A request whose answer was lost leaves an empty twin, which goes."""
        kept: dict[str, Logged] = {}
        for run in sorted(self.runs(study), key=lambda run: (not run.settings, run.status != "finished")):
            if kept.setdefault(run.tags["key"], run) is not run and not run.settings:
                with reaching(self._out):
                    self._client.delete_run(run.id)
        return kept

    def start(self, study: Experiment, name: str, tags: Mapping[str, str]) -> Logged:
        """Create an empty run."""
        with reaching(self._out):
            marked = {PREFIX + key: value for key, value in tags.items()}
            return logged_of(self._client.create_run(study.id, tags=marked, run_name=name))

    def add(
        self,
        study: Experiment,
        name: str,
        run: Logged,
        curves: Mapping[str, list[tuple[int, float]]],
        revision: int = 0,
    ) -> None:
        """Store a run that has ended, and give it its id. One that has an id is replaced."""
        if run.id:
            self.close(replace(run), "running")
        elif self._uri.startswith("sqlite:"):
            with self._sqlite() as store:
                local_store.insert_run(store, study.id, name, run, _points(run.metrics, curves, revision))
            return
        else:
            created = self.start(study, name, run.tags)
            run.id, run.started = created.id, created.started
        self.write(
            run, settings=run.settings, metrics=run.metrics, curves=curves, tags=run.tags, revision=revision
        )
        self.close(run, run.status)

    def write(
        self,
        run: Logged,
        *,
        settings: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        curves: Mapping[str, list[tuple[int, float]]] | None = None,
        tags: Mapping[str, str] | None = None,
        revision: int = 0,
    ) -> None:
        """Add to a run. Writing the same again adds nothing, and a later revision of a metric prevails."""
        from mlflow import entities

        settings, metrics, tags = settings or {}, metrics or {}, tags or {}
        points = _points(metrics, curves or {}, revision)
        with reaching(self._out):
            self._client.log_batch(
                run.id,
                metrics=[
                    entities.Metric(name, float(value), run.started, step) for name, step, value in points
                ],
                params=[entities.Param(k, setting_text(v)) for k, v in settings.items()],
                tags=[entities.RunTag(PREFIX + key, value) for key, value in tags.items()],
            )
        run.settings.update(settings)
        run.metrics.update(metrics)
        run.tags.update(tags)

    def close(self, run: Logged, status: str) -> None:
        """Mark a run as finished, failed, pruned or running."""
        with reaching(self._out):
            self._client.set_terminated(run.id, STATUSES[status])
        run.status = status

    def attach(self, run: Logged, folder: Path) -> None:
        """Copy a folder's files to a run's artifacts."""
        with reaching(self._out):
            self._client.log_artifacts(run.id, str(folder))

    def fetch(self, run: Logged, folder: Path) -> None:
        """Copy a run's artifacts to a folder."""
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        with reaching(self._out):
            self._client.download_artifacts(run.id, "", str(folder))

    def _tag_experiment(self, name: str, location: str, tags: Mapping[str, str]) -> str | None:
        with reaching(self._out):
            if (existing := self._client.get_experiment_by_name(name)) is None:
                served = urlsplit(self._uri).scheme in ("http", "https")
                identifier = self._client.create_experiment(name, None if served else location)
            elif existing.lifecycle_stage != "active":
                return None
            else:
                identifier = existing.experiment_id
            for key, value in tags.items():
                self._client.set_experiment_tag(identifier, key, value)
        return identifier

    @contextmanager
    def _sqlite(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection to the store, which undoes whatever was not committed."""
        with reaching(self._out):
            file = self._out / "mlflow.db"
            store = local_store.connect(file) if self._is_own else local_store.connection_of(self._client)
            with closing(store):
                yield store


@contextmanager
def reaching(out: Path, *others: type[Exception]) -> Iterator[None]:
    """Word a store's failure: which store, why, and the remedy. Any password is left out."""
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]  # by name, since importing them is slow
        if library not in _LIBRARIES and not isinstance(error, (ImportError, OSError, *others)):
            raise
        if os.environ.get("MLFLOW_TRACKING_URI"):
            where, remedy = local_store.NAMED, "Check that address, and that its server is running"
        else:
            where, remedy = str(out / "mlflow.db"), "Check --out, and that the file is whole and accessible"
        if isinstance(error, ImportError):
            remedy = "Install its driver, as with `pip install 'psycopg[binary]'` for PostgreSQL"
        lines = (line for line in str(error).splitlines() if "autoflush" not in line)  # SQLAlchemy's aside
        reason, code = next(lines, ""), getattr(error, "error_code", None)
        if password := re.match(r"[^/]*//[^/:]*:(.+)@", tracking_uri(out)):
            reason = reason.replace(password[1], "***")
        reason = re.sub(r"://\S*@", "://", reason)[:300]
        if code in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED"):
            raise InputError(
                f"the MLflow server {where} wants a login. Put it in ~/.mlflow/credentials, or in "
                "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD. Finished work is kept."
            ) from None
        if code == "INVALID_PARAMETER_VALUE":  # no outage, so asking again would not help
            raise InputError(
                f"the MLflow store {where} refuses a value: {reason}\nFinished work is kept."
            ) from None
        raise StoreError(
            f"the MLflow store {where} failed: {reason}\n{remedy}. Finished work is kept."
        ) from None


def _points(
    metrics: Mapping[str, float], curves: Mapping[str, list[tuple[int, float]]], revision: int
) -> list[tuple[str, int, float]]:
    points = [(name, revision, value) for name, value in metrics.items()]
    return points + [(name, step, value) for name, curve in curves.items() for step, value in curve]


def pages(search: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(*args, **kwargs, page_token=token)
        yield from page
        if not (token := page.token):
            return
