"""An SQLite store: creating, migrating and moving an output folder's own, and writing a whole run at once.

MLflow has no public calls for these, so this module alone uses its private names and its tables.
"""

import fcntl
import logging
import math
import os
import re
import shutil
import sqlite3
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from os.path import isdir, isfile  # unlike Path's, these do not raise for another user's folder
from pathlib import Path
from threading import get_ident
from typing import Any
from urllib.parse import quote, unquote

from boundlab.models.files import write_whole
from study.data.download import cache_folder
from study.errors import InputError
from study.tracking.records import PREFIX, STATUSES, Logged, setting_text

_log = logging.getLogger(__name__)

_PATIENCE = 120  # seconds to wait for another process, which may be migrating
_LARGEST = sys.float_info.max  # what MLflow keeps in place of infinity


def sqlite_uri(file: Path) -> str:
    """Return the URI under which MLflow opens the file."""
    return f"sqlite:///{quote(str(file), '/ :')}"


def prepare(file: Path, study_tag: str) -> None:
    """Make the database at this absolute path ready for MLflow's client."""
    if not file.is_file():
        _create(file)
        return
    with _turn(file.parent), closing(sqlite3.connect(file, timeout=_PATIENCE, isolation_level=None)) as store:
        if _is_older(_revision(store), str(file)):
            _migrate(store, file)
        try:
            _repoint(store, file.parent, study_tag)
        except sqlite3.OperationalError as error:  # a read-only folder can still be read
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise


def check_named(uri: str) -> None:
    """Refuse a database in MLFLOW_TRACKING_URI of another schema. The client would migrate some in place."""
    from mlflow.store.db import db_types, utils

    if uri.partition(":")[0].partition("+")[0] not in db_types.DATABASE_ENGINES:
        return
    engine = utils.create_sqlalchemy_engine_with_retry(uri)
    try:
        revision = utils._get_schema_version(engine)
    finally:
        engine.dispose()
    if _is_older(revision, "that MLFLOW_TRACKING_URI names"):
        raise InputError(
            "the MLflow store that MLFLOW_TRACKING_URI names is from an earlier MLflow. Back it up, and "
            'migrate it with:\npython -m mlflow db upgrade "$MLFLOW_TRACKING_URI"'
        )


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Let one of our processes in at a time: a second connection would keep a migration from its lock."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # a file system with no flock still has SQLite's own locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _create(file: Path) -> None:
    """Copy an empty store from the cache, since MLflow takes over a second to make one."""
    empty = cache_folder() / f"empty-mlflow-{version('mlflow')}.db"
    try:
        content = empty.read_bytes()
    except OSError:
        content = _empty_store()
        with suppress(OSError):
            _place(empty, content)
    with closing(sqlite3.connect(":memory:")) as store:
        store.deserialize(content)
        with store:  # or MLflow's default experiment would point to where the cache was filled
            store.execute(
                "UPDATE experiments SET artifact_location = ?", [str(file.parent / "artifacts" / "0")]
            )
        _place(file, store.serialize())


def _place(file: Path, content: bytes) -> None:
    """Write a file whole, unless another process does so first."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mlflow", dir=file.parent) as folder:
        write_whole(partial := Path(folder, file.name), content)
        if not file.exists():
            partial.replace(file)


def _empty_store() -> bytes:
    """Let MLflow make its tables. That takes hundreds of commits, none of which need wait for the disk."""
    import mlflow
    from sqlalchemy import Pool, event

    def hasten(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection) and get_ident() == thread:
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    thread = get_ident()
    event.listen(Pool, "connect", hasten)
    try:
        with tempfile.TemporaryDirectory() as folder:
            mlflow.MlflowClient(sqlite_uri(file := Path(folder, "mlflow.db"))).search_experiments()
            return file.read_bytes()
    finally:
        event.remove(Pool, "connect", hasten)


@cache
def _known_revisions() -> list[str]:
    """Return the schemas that the installed MLflow knows, its own first."""
    from mlflow.store.db import utils

    scripts = utils.ScriptDirectory.from_config(utils._get_alembic_config(""))
    return [script.revision for script in scripts.walk_revisions()]


def _revision(store: sqlite3.Connection) -> str | None:
    if not store.execute("PRAGMA table_info(alembic_version)").fetchall():
        return None
    return store.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]


def _is_older(revision: str | None, where: str) -> bool:
    if revision and revision not in _known_revisions():
        raise InputError(
            f"the MLflow store {where} is from a later MLflow (schema {revision}). Upgrade with "
            "`pip install --upgrade mlflow`."
        )
    return revision in _known_revisions()[1:]


def _migrate(store: sqlite3.Connection, file: Path) -> None:
    """Migrate a copy, and write it back in one transaction.

    Renaming it into place would part the file from its journal, and from other processes' connections.
    """
    import sqlalchemy
    from mlflow.store.db import utils

    partial = file.parent / ".mlflow-migration" / file.name
    try:
        # The lock lasts until the connection closes, so nobody writes what the copy would lack.
        store.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")
        if not _is_older(_revision(store), str(file)):  # another process came first
            return
        shutil.rmtree(partial.parent, ignore_errors=True)  # what a killed migration left
        partial.parent.mkdir()
        try:
            with closing(sqlite3.connect(partial)) as copy:
                store.backup(copy)
                utils._upgrade_db(sqlalchemy.create_engine(sqlite_uri(partial), poolclass=utils.NullPool))
                copy.backup(store)
        finally:
            shutil.rmtree(partial.parent, ignore_errors=True)
    except Exception as error:  # MLflow's migration scripts may raise anything
        reason = str(error).partition("\n")[0][:300]
        raise InputError(
            f"the MLflow store {file} is from an earlier MLflow, and migrating it failed: {reason}\nIt is "
            "unchanged. Check that the folder can be written, has free space, and is not in use."
        ) from None
    _log.warning(f"Migrated {file} to the installed MLflow's schema.")


def _repoint(store: sqlite3.Connection, out: Path, study_tag: str) -> None:
    """Bring the studies' artifact locations, which are absolute, to where the folder is now."""
    if not _revision(store):
        return
    studies = "SELECT experiment_id, artifact_location FROM experiments JOIN experiment_tags"
    for study, old in store.execute(f"{studies} USING (experiment_id) WHERE key = ?", [study_tag]).fetchall():
        if not (match := re.fullmatch("file://(.*)/artifacts/([^/]+)", old or "")):
            continue
        root, name = (unquote(part, errors="surrogateescape") for part in match.groups())
        own = out / "artifacts" / name
        # Artifacts that lie beside no database, and are not here too, were put elsewhere on purpose.
        apart = isdir(f"{root}/artifacts/{name}") and not isfile(f"{root}/mlflow.db")  # noqa: PTH112, PTH113
        if old == own.as_uri() or (apart and not own.is_dir()):
            continue
        with store:
            store.execute("BEGIN IMMEDIATE")
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                store.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE experiment_id = :study AND instr({column} || '/', :old || '/') = 1",
                    {"new": own.as_uri(), "old": old, "study": study},
                )


def insert_run(
    client: Any, study: str, name: str, run: Logged, points: Sequence[tuple[str, int, float]]
) -> None:
    """Store a run with its (name, step, value) points, whose steps rise, and give it its id.

    MLflow's client takes several transactions and an object for each value, which costs more than most runs.
    """
    from mlflow.store.tracking.dbmodels import models

    identifier, now = uuid.uuid4().hex, int(1000 * time.time())
    tags = {PREFIX + key: value for key, value in run.tags.items()} | {"mlflow.runName": name}
    history = [
        {"key": key, "step": step, "timestamp": now, "is_nan": math.isnan(value), "value": _finite(value)}
        for key, step, value in points
    ]
    rows: dict[Any, list[dict[str, Any]]] = {
        models.SqlRun: [
            {
                "name": name,
                "experiment_id": int(study),
                "status": STATUSES[run.status],
                "source_type": "UNKNOWN",
            }
            | {"start_time": now, "end_time": now, "lifecycle_stage": "active", "user_id": "unknown"}
            | {"artifact_uri": f"{_location(client, study)}/{identifier}/artifacts"}
        ],
        models.SqlTag: [{"key": key, "value": value} for key, value in tags.items()],
        models.SqlParam: [{"key": key, "value": setting_text(value)} for key, value in run.settings.items()],
        models.SqlMetric: history,
        models.SqlLatestMetric: list({point["key"]: point for point in history}.values()),
    }
    with client._tracking_client.store.engine.begin() as store:
        for table, values in rows.items():
            store.execute(table.__table__.insert(), [row | {"run_uuid": identifier} for row in values])
    run.id, run.started = identifier, now


@cache
def _location(client: Any, study: str) -> str:
    return client.get_experiment(study).artifact_location


def _finite(value: float) -> float:
    return 0.0 if math.isnan(value) else max(-_LARGEST, min(float(value), _LARGEST))
