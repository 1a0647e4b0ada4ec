"""An SQLite store: creating, migrating and moving an output folder's own, and writing to it directly.

MLflow has no public calls for these, so this module alone uses its private names and its tables. Importing it
costs more than an audit, so a store that has the installed schema is written without it.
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
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from os.path import isdir, isfile  # unlike Path's, these do not raise for another user's folder
from pathlib import Path
from threading import get_ident
from typing import Any
from urllib.parse import quote, unquote

from boundlab.models.errors import InputError
from boundlab.models.files import cache_folder, write_whole
from study.tracking.records import PREFIX, STATUSES, Logged, setting_text

_log = logging.getLogger(__name__)

NAMED = "that MLFLOW_TRACKING_URI names"
_PATIENCE = 120  # seconds to wait for another process, which may be migrating
_LARGEST = sys.float_info.max  # what MLflow keeps in place of infinity


def sqlite_uri(file: Path) -> str:
    """Return the URI under which MLflow opens the file."""
    return f"sqlite:///{quote(str(file), '/ :')}"


def is_database(uri: str) -> bool:
    """Say whether a store is a database, and no server or folder."""
    return uri.startswith(("sqlite", "postgresql", "mysql", "mssql")) and "://" in uri


def quiet_mlflow() -> Any:
    """Import MLflow, and silence its logs."""
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    logging.getLogger("mlflow.store").setLevel(logging.CRITICAL)  # it logs a traceback, and then raises
    logging.getLogger("alembic").setLevel(logging.ERROR)
    return mlflow


def connect(file: Path) -> sqlite3.Connection:
    """Open a database, in which a transaction must be begun by hand."""
    return sqlite3.connect(file, timeout=_PATIENCE, isolation_level=None)


def connection_of(client: Any) -> sqlite3.Connection:
    """Borrow a connection from MLflow's client of an SQLite store."""
    return client._tracking_client.store.engine.raw_connection()


def prepare(file: Path, study_tag: str) -> None:
    """Give the database at this absolute path the tables of the installed MLflow."""
    with tempfile.TemporaryDirectory() as folder:  # a file, as an old SQLite cannot load bytes
        (copy := Path(folder, "empty.db")).write_bytes(_empty())
        with closing(connect(copy)) as empty:
            installed = _revision(empty)
            if not file.is_file():
                empty.execute("PRAGMA synchronous = OFF")
                # MLflow's default experiment would otherwise point to where the cache was filled.
                location = str(file.parent / "artifacts" / "0")
                empty.execute("UPDATE experiments SET artifact_location = ?", [location])
                _place(file, copy.read_bytes())
                return
    with _turn(file.parent), closing(connect(file)) as store:
        if (revision := _revision(store)) is None:
            quiet_mlflow().MlflowClient(sqlite_uri(file))  # which makes the tables
        elif revision != installed and _is_older(revision, str(file)):
            _migrate(store, file)
        try:
            _repoint(store, file.parent, study_tag)
        except sqlite3.OperationalError as error:  # a read-only folder can still be read
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise


def check_named(uri: str) -> None:
    """Refuse a database in MLFLOW_TRACKING_URI of another schema. The client would migrate some in place."""
    from mlflow.store.db import utils

    quiet_mlflow()
    engine = utils.create_sqlalchemy_engine_with_retry(uri)
    try:
        revision = utils._get_schema_version(engine)
    finally:
        engine.dispose()
    if _is_older(revision, NAMED):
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


def _empty() -> bytes:
    """Load an empty store from the cache, since MLflow takes over a second to make one."""
    empty = cache_folder() / f"empty-mlflow-{version('mlflow')}.db"
    try:
        content = empty.read_bytes()
    except OSError:
        content = _empty_store()
        with suppress(OSError):
            _place(empty, content)
    return content


def _place(file: Path, content: bytes) -> None:
    """Write a file whole, unless another process does so first."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mlflow", dir=file.parent) as folder:
        write_whole(partial := Path(folder, file.name), content)
        if not file.exists():
            partial.replace(file)


@cache
def _empty_store() -> bytes:
    """Let MLflow make its tables. That takes hundreds of commits, none of which need wait for the disk."""
    from sqlalchemy import Pool, event

    def hasten(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection) and get_ident() == thread:
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    thread = get_ident()
    event.listen(Pool, "connect", hasten)
    try:
        with tempfile.TemporaryDirectory() as folder:
            quiet_mlflow().MlflowClient(sqlite_uri(file := Path(folder, "mlflow.db"))).search_experiments()
            return file.read_bytes()
    finally:
        event.remove(Pool, "connect", hasten)


@cache
def _known_revisions() -> list[str]:
    """Return the schemas that the installed MLflow knows, its own first."""
    from mlflow.store.db import utils

    quiet_mlflow()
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


def tagged_experiments(store: sqlite3.Connection, tag: str) -> list[tuple[str, str, str]]:
    """Return the id, the name and that tag of each experiment that has it, and is not deleted."""
    query = "SELECT experiment_id, name, value FROM experiments JOIN experiment_tags USING (experiment_id)"
    found = store.execute(f"{query} WHERE key = ? AND lifecycle_stage = 'active'", [tag])
    return [(str(number), name, value) for number, name, value in found]


def tag_experiment(
    store: sqlite3.Connection, name: str, location: str, tags: Mapping[str, str]
) -> str | None:
    """Create the experiment if it is new, set its tags, and return its id. One that was deleted has none."""
    now = int(1000 * time.time())
    new = {"name": name, "artifact_location": location, "lifecycle_stage": "active"}
    store.execute("BEGIN IMMEDIATE")
    _insert(store, "OR IGNORE INTO experiments", [new], creation_time=now, last_update_time=now)
    query = "SELECT experiment_id, lifecycle_stage FROM experiments WHERE name = ?"
    number, stage = store.execute(query, [name]).fetchone()
    if stage != "active":
        return None
    _insert(store, "OR REPLACE INTO experiment_tags", _pairs(tags), experiment_id=number)
    store.commit()
    return str(number)


def insert_run(
    store: sqlite3.Connection, study: str, name: str, run: Logged, points: Sequence[tuple[str, int, float]]
) -> None:
    """Store a run with its (name, step, value) points, whose steps rise, and give it its id.

    MLflow's client takes several transactions and an object for each value, which costs more than most runs.
    """
    identifier, now = uuid.uuid4().hex, int(1000 * time.time())
    tags = {PREFIX + key: value for key, value in run.tags.items()} | {"mlflow.runName": name}
    history = [
        {
            "key": key,
            "step": int(step),
            "timestamp": now,
            "is_nan": math.isnan(value),
            "value": _finite(value),
        }
        for key, step, value in points
    ]
    store.execute("BEGIN IMMEDIATE")
    query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
    (location,) = store.execute(query, [int(study)]).fetchone()
    rows: dict[str, list[dict[str, Any]]] = {
        "runs": [
            {"name": name, "experiment_id": int(study), "status": STATUSES[run.status]}
            | {"start_time": now, "end_time": now, "lifecycle_stage": "active", "user_id": "unknown"}
            | {"source_type": "UNKNOWN", "artifact_uri": f"{location}/{identifier}/artifacts"}
        ],
        "tags": _pairs(tags),
        "params": _pairs({key: setting_text(value) for key, value in run.settings.items()}),
        "metrics": history,
        "latest_metrics": list({point["key"]: point for point in history}.values()),
    }
    for table, values in rows.items():
        _insert(store, f"INTO {table}", values, run_uuid=identifier)
    store.commit()
    run.id, run.started = identifier, now


def _insert(store: sqlite3.Connection, into: str, rows: Sequence[Mapping[str, Any]], **shared: Any) -> None:
    if rows:
        names = [*rows[0], *shared]
        store.executemany(
            f"INSERT {into} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})",
            [(*row.values(), *shared.values()) for row in rows],
        )


def _pairs(texts: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{"key": key, "value": value} for key, value in texts.items()]


def _finite(value: float) -> float:
    return 0.0 if math.isnan(value) else max(-_LARGEST, min(float(value), _LARGEST))
