"""Reading a store again and again, as a database and through a real MLflow server."""

import os
import signal
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.dashboard import wait_for_port
from boundlab.models.errors import InputError
from study.results import Library
from study.tracking import server
from study.tracking.client import QUIET, Tracker, tracking_uri
from study.tracking.links import served_ui


@pytest.fixture
def out(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "storage" / "formats" / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "runs"


@pytest.fixture
def address(out, free_port):
    port = free_port()
    options = [
        "--workers=1",
        "--host=127.0.0.1",
        f"--port={port}",
        f"--backend-store-uri={tracking_uri(out)}",
    ]
    environment = os.environ | QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, cwd=out, env=environment, start_new_session=True) as process:
        try:
            wait_for_port(process, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_sql_and_a_server_tell_the_same_story_as_it_unfolds(out, address, monkeypatch):
    tracker, database = Tracker(out), Library(out)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.setattr(server, "_PAGE", 3)
    libraries, study = [database, Library(out)], tracker.find_study("old")

    def read():
        answers = [library.results(library.studies()["old"]) for library in libraries]
        pd.testing.assert_frame_equal(answers[0].runs, answers[1].runs)
        assert [library.results(study) for library in libraries] == answers  # the very same objects
        return answers[0].runs.set_index("run_id")

    assert len(read()) == 4
    oldest = min(tracker.runs(study), key=lambda run: run.started)
    assert libraries[0].curves(oldest.id) == libraries[1].curves(oldest.id) != {}

    # Restating changes neither a run's status nor its end time, and a stale certificate would be too low.
    tracker.write(oldest, metrics={"certificate": 0.99, "runs_tried": 5}, revision=5)
    assert read().loc[oldest.id, "certificate"] == 0.99

    new = tracker.start(study, "new", oldest.tags | {"key": "new", "failure": "no luck"})
    assert len(read()) == 4
    tracker.close(new, "failed")
    assert read().loc[new.id, "failure"] == "no luck"
    tracker.close(new, "finished")
    assert read().loc[new.id, "status"] == "finished"


def test_reading_changes_no_byte(out):
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    library = Library(out)
    assert library.curves(library.results(library.studies()["old"]).runs["run_id"][0])
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    "uri", ["sqlite:///{}/absent.db", "sqlite:///{}/empty.db", "file://{}/absent", "{}/absent"]
)
def test_a_store_that_is_not_there_is_not_created(uri, tmp_path, monkeypatch):
    (tmp_path / "empty.db").touch()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(tmp_path))
    assert Library(tmp_path).studies() == {}
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [("empty.db", 0)]


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_a_store_that_cannot_be_reached_is_named_without_its_password(scheme, tmp_path, monkeypatch):
    with socket.socket() as refuser:
        refuser.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"{scheme}://me:secret@127.0.0.1:{refuser.getsockname()[1]}/x"
        )
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.raises(InputError, match="that MLFLOW_TRACKING_URI names") as raised:
            Library(tmp_path).studies()
    assert "secret" not in f"{raised.value} {served_ui(tmp_path)}"
