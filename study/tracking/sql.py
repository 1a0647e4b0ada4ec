"""MLflow's tables, read with SQL again and again, and never written.

MLflow's client creates the tables of any database that it opens, and builds an object for every value.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import sqlalchemy as sql

from study.families.stages import Curves
from study.tracking.client import reaching, tracking_uri
from study.tracking.records import ENDED, PREFIX, Experiment, Logged, experiment_of, setting_of

_LISTED = 500  # more changed runs than this are read with their whole study, not named in the query
_PATIENCE = 10  # seconds


def _table(name: str, columns: str) -> sql.TableClause:
    return sql.table(name, *map(sql.column, columns.split()))


_EXPERIMENTS = _table("experiments", "experiment_id name lifecycle_stage")
_FACTS = _table("experiment_tags", "experiment_id key value")
_RUNS = _table("runs", "run_uuid experiment_id lifecycle_stage status start_time end_time")
_PARAMS, _TAGS = (_table(name, "run_uuid key value") for name in ("params", "tags"))
_LATEST, _HISTORY = (
    _table(name, "run_uuid key value is_nan step timestamp") for name in ("latest_metrics", "metrics")
)


class Database:
    """A reader of SQLite, PostgreSQL and the like."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._known: dict[str, tuple[dict[str, Any], dict[str, Logged]]] = {}
        with reaching(out, ValueError):
            url, options = sql.make_url(tracking_uri(out)), {"connect_timeout": _PATIENCE}
            self._file = url.database if url.get_backend_name() == "sqlite" else None
            if self._file:
                # This mode creates no file. Unlike `ro`, it can read after a writer was killed mid-commit.
                url = url.set(database=f"file:{quote(self._file)}").update_query_dict(
                    {"mode": "rw", "uri": "true"}
                )
            self._engine = sql.create_engine(
                url,
                poolclass=sql.NullPool,  # a store may be replaced or restarted between two reads
                connect_args=options if url.get_backend_name() in ("postgresql", "mysql") else {},
            )

    def studies(self) -> list[Experiment]:
        if self._file and not os.path.isfile(self._file):  # noqa: PTH113 (Path.is_file raises for long names)
            return []
        query = (
            sql.select(_EXPERIMENTS.c.experiment_id, _EXPERIMENTS.c.name, _FACTS.c.value)
            .join(_FACTS, _FACTS.c.experiment_id == _EXPERIMENTS.c.experiment_id)
            .where(_FACTS.c.key == f"{PREFIX}study", _EXPERIMENTS.c.lifecycle_stage == "active")
        )
        with reaching(self._out), self._engine.connect() as store:
            found = store.execute(query).all() if sql.inspect(store).has_table(_FACTS.name) else []
        return [experiment_of(str(number), name, facts) for number, name, facts in found]

    def ended(self, study: Experiment) -> Mapping[str, Logged]:
        """Return the runs that have ended, by id. While none changes, it is the very same mapping."""
        before, runs = self._known.get(study.id, ({}, {}))
        with reaching(self._out), self._engine.connect() as store:
            # Stamps come first, so that a run which changes meanwhile is read again the next time.
            stamps = {row[0]: tuple(row[1:]) for row in store.execute(_stamps(study)).all()}
            if stamps == before and study.id in self._known:
                return runs
            changed = {
                run: Logged(run, ENDED[stamp[0]], stamp[1], {}, {}, {})
                for run, stamp in stamps.items()
                if stamp != before.get(run)
            }
            _fill(store, study, changed)
        runs = {run: changed.get(run) or runs[run] for run in stamps}
        self._known[study.id] = stamps, runs
        return runs

    def curves(self, run_id: str) -> Curves:
        query = sql.select(*_HISTORY.c["key", "step", "value", "is_nan"]).where(_HISTORY.c.run_uuid == run_id)
        curves: Curves = {}
        with reaching(self._out), self._engine.connect() as store:
            for name, step, value, is_nan in sorted(store.execute(query).all()):
                if "/" in name:
                    curves.setdefault(name, []).append((step, math.nan if is_nan else value))
        return curves


def _stamps(study: Experiment) -> sql.Executable:
    """Select what tells that a run has changed. Restating it logs `runs_tried`, and keeps its end time."""
    price = sql.and_(_LATEST.c.run_uuid == _RUNS.c.run_uuid, _LATEST.c.key == "runs_tried")
    ours = sql.and_(_TAGS.c.run_uuid == _RUNS.c.run_uuid, _TAGS.c.key == f"{PREFIX}key")
    return (
        sql.select(*_RUNS.c["run_uuid", "status", "start_time", "end_time"], *_LATEST.c["value", "timestamp"])
        .select_from(_RUNS.join(_TAGS, ours).outerjoin(_LATEST, price))
        .where(_RUNS.c.experiment_id == int(study.id), _RUNS.c.lifecycle_stage == "active")
        .where(_RUNS.c.status.in_(list(ENDED)))
    )


def _fill(store: sql.Connection, study: Experiment, runs: Mapping[str, Logged]) -> None:
    of_study = sql.select(_RUNS.c.run_uuid).where(_RUNS.c.experiment_id == int(study.id))

    def rows(table: sql.TableClause, *columns: str) -> Iterator[Sequence[Any]]:
        wanted = table.c.run_uuid.in_(list(runs) if len(runs) <= _LISTED else of_study)
        query = sql.select(*table.c["run_uuid", "key", "value", *columns]).where(wanted)
        if table is _TAGS:  # nobody reads the versions here, and they are half of the tags
            query = query.where(table.c.key.not_like(f"{PREFIX}version.%"))
        # The driver's own tuples, since there may be a million.
        with store.execute(query) as result:
            yield from (row for row in result.cursor.fetchall() if row[0] in runs)

    setting = cache(setting_of)
    for run, name, text in rows(_PARAMS):
        runs[run].settings[name] = setting(name, text)
    for run, name, value, is_nan in rows(_LATEST, "is_nan"):
        if "/" not in name:
            runs[run].metrics[name] = math.nan if is_nan else value
    for run, name, text in rows(_TAGS):
        if name.startswith(PREFIX):
            runs[run].tags[name[len(PREFIX) :]] = text
