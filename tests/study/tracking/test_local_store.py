"""An output folder's database after the folder has moved, and after MLflow has changed."""

import shlex
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import sqlalchemy
from alembic.command import upgrade
from mlflow.store.db import utils

from boundlab.models.errors import InputError
from study.tracking.client import Tracker, tracking_uri
from study.tracking.links import ui_command

pytestmark = pytest.mark.slow

RUN = "ad68408e466540a98772c5eeeb674ea5"
ODD = "out 100%41 ?#'é"
EARLIER = "b7e2c1a4d9f3"  # a schema that lacks whole tables


def sql(out, statement, *values):
    with closing(sqlite3.connect(out / "mlflow.db")) as store, store:
        return store.execute(statement, values).fetchall()


def locations(out):
    query = "SELECT artifact_location FROM experiments WHERE name = 'old' UNION SELECT artifact_uri FROM runs"
    return [location for (location,) in sql(out, query)]


def unpack(folder):
    with tarfile.open(Path(__file__).parents[1] / "storage" / "formats" / "format-1.tar.gz") as file:
        file.extractall(folder, filter="data")
    return (folder / "runs").rename(folder / ODD)


@pytest.fixture
def moved(tmp_path):
    return unpack(tmp_path)


@pytest.fixture(scope="module")
def earlier_database(tmp_path_factory):
    """The stored folder's runs, in tables that MLflow's own migrations built up to an earlier schema."""
    folder = tmp_path_factory.mktemp("earlier")
    engine = sqlalchemy.create_engine(uri := tracking_uri(folder), poolclass=sqlalchemy.NullPool)
    utils.InitialBase.metadata.create_all(engine)
    upgrade(utils._get_alembic_config(uri), EARLIER)
    with closing(sqlite3.connect(folder / "mlflow.db")) as store, store:
        store.execute("ATTACH ? AS stored", [str(unpack(folder) / "mlflow.db")])
        for table in ("experiments", "experiment_tags", "runs", "params", "tags", "latest_metrics"):
            columns = ", ".join(row[1] for row in store.execute(f"PRAGMA main.table_info({table})"))
            store.execute(f"INSERT INTO main.{table} SELECT {columns} FROM stored.{table}")
    return folder / "mlflow.db"


@pytest.fixture
def earlier(moved, earlier_database):
    shutil.copyfile(earlier_database, moved / "mlflow.db")
    return moved


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_an_earlier_schema_is_migrated_once_and_keeps_its_runs(journal, earlier, capsys):
    sql(earlier, f"PRAGMA journal_mode = {journal}")
    (left := earlier / ".mlflow-migration").mkdir()
    (left / "mlflow.db").write_text("what a killed migration left")
    killed = "import os, sqlite3; store = sqlite3.connect('mlflow.db'); "
    killed += "store.execute(\"UPDATE runs SET status = 'FAILED'\"); store.commit(); "
    killed += "store.executescript('PRAGMA cache_size = 1; BEGIN; DELETE FROM params; DELETE FROM tags'); "
    subprocess.run([sys.executable, "-c", killed + "os._exit(0)"], cwd=earlier, check=True)
    assert list(earlier.glob("mlflow.db-*"))
    with ThreadPoolExecutor() as pool:
        for tracker in pool.map(Tracker, [earlier] * 2):
            run = tracker.find_run(RUN)[1]
            assert (run.status, bool(run.settings), bool(run.metrics)) == ("failed", True, True)
    assert capsys.readouterr().err.count("Migrated") == 1
    assert not left.exists()


def test_a_failed_migration_changes_nothing(earlier):
    sql(earlier, "CREATE TABLE skills (in_the_way)")  # a late step makes a table of this name
    before = (earlier / "mlflow.db").read_bytes(), set(earlier.iterdir())
    with pytest.raises(InputError, match="migrating it failed"):
        Tracker(earlier)
    assert ((earlier / "mlflow.db").read_bytes(), set(earlier.iterdir())) == before


def test_a_named_store_is_not_migrated(earlier, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(earlier))
    with pytest.raises(InputError, match=r'mlflow db upgrade "\$MLFLOW_TRACKING_URI"'):
        Tracker(tmp_path)
    assert sql(earlier, "SELECT * FROM alembic_version") == [(EARLIER,)]


def test_a_later_schema_is_refused(moved):
    sql(moved, "UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(InputError, match="from a later MLflow"):
        Tracker(moved)


def test_a_moved_folder_has_its_artifacts_and_a_copy_keeps_to_itself(moved, tmp_path):
    (fetched := tmp_path / "fetched").mkdir()
    Tracker(moved)._client.download_artifacts(RUN, "prior.safetensors", str(fetched))
    copy = shutil.copytree(moved, tmp_path / "copy %42")
    before, tracker = set(moved.rglob("*")), Tracker(copy)
    study, stored = tracker.find_run(RUN)
    for run in (stored, tracker.start(study, "new", {})):
        tracker.attach(run, fetched)
        assert (copy / "artifacts" / "old" / run.id / "artifacts" / "prior.safetensors").is_file()
    assert set(moved.rglob("*")) == before


def test_the_ui_command_first_finds_the_artifacts(moved):
    first = ui_command(moved, shlex.quote(sys.executable)).partition(" && ")[0]
    assert "mlflow ui" not in first
    subprocess.run(first, shell=True, check=True)
    assert all(location.startswith(moved.as_uri()) for location in locations(moved))


@pytest.mark.parametrize("place", ["s3://bucket/artifacts/old", "file:///disk/old", "{}/artifacts/old"])
def test_artifacts_that_are_kept_elsewhere_stay_there(place, moved, tmp_path):
    (moved / "artifacts").rename(tmp_path / "artifacts")
    sql(moved, "UPDATE experiments SET artifact_location = ?", place.format(tmp_path.as_uri()))
    before = locations(moved)
    Tracker(moved)
    assert locations(moved) == before


def test_a_moved_folder_that_cannot_be_written_can_be_read(moved):
    with (moved / "mlflow.db").open("r+b") as file:
        file.seek(18)
        file.write(b"\3")  # SQLite only reads a file of this write version. Permissions would not stop root.
    assert Tracker(moved).find_run(RUN)[1].status == "finished"


@pytest.mark.parametrize("cache", ["cache", "file/cache"])
def test_new_stores_share_nothing_whether_or_not_the_cache_can_be_written(cache, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BOUNDLAB_CACHE_DIR", str(tmp_path / cache))
    Tracker(tmp_path / "first").open_study("s", {})
    assert Tracker(tmp_path / "second").studies() == []
    assert b"/first" not in (tmp_path / "second" / "mlflow.db").read_bytes()
    assert len([*tmp_path.glob("cache/*.db")]) == (cache == "cache")


def test_an_sqlite_that_cannot_serialize_will_do(tmp_path, monkeypatch):
    old = type("Old", (sqlite3.Connection,), {"serialize": None, "deserialize": None})
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=old))
    Tracker(tmp_path).open_study("s", {"family": "pnn"})
    assert Tracker(tmp_path).find_study("s")
