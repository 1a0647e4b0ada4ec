"""A real MLflow server with a login, which goes away behind a relay that can lose its answers."""

import os
import secrets
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from study.engine.logger import StudyLog
from study.engine.run_table import RunTable
from study.results import load_runs
from study.tracking.client import QUIET, Tracker

PASSWORD = secrets.token_hex(12)


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as target:
            threading.Thread(target=self.ask, args=[target], daemon=True).start()
            while (answer := target.recv(2**16)) and not self.server.away:
                self.request.sendall(answer)

    def ask(self, target):
        with suppress(OSError):
            while request := self.request.recv(2**16):
                target.sendall(request)


@pytest.fixture(scope="module")
def server(free_port, wait_until, tmp_path_factory):
    port, tmp_path = free_port(), tmp_path_factory.mktemp("server")
    options = [
        "--workers",
        "1",
        "--port",
        str(port),
        "--allowed-hosts",
        "127.0.0.1:*",
        "--app-name",
        "basic-auth",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", "sqlite:///server.db", *options],
        cwd=tmp_path,
        env=os.environ
        | QUIET
        | {
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
            "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD,
        },
        start_new_session=True,
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, server)
        yield "127.0.0.1", port
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture
def relay(server, tmp_path, monkeypatch):
    (tmp_path / ".mlflow").mkdir()
    (tmp_path / ".mlflow" / "credentials").write_text(
        f"[mlflow]\nmlflow_tracking_username = admin\nmlflow_tracking_password = {PASSWORD}\n"
    )
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.target, relay.away, relay.daemon_threads = server, False, True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{relay.server_address[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
        yield relay
        relay.shutdown()


def test_a_study_on_its_own_ray_logs_in_with_the_users_credentials(relay, table, command, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "mine.yaml").write_text(
        "{data: [t.csv], grid: {width: 4, prior_epochs: 1, epochs: 1, draws: 1}}"
    )
    refused = command(
        "study.grid", "mine.yaml", cwd=tmp_path, env={"HOME": str(tmp_path / "nobody")}, status=2
    )
    assert "~/.mlflow/credentials" in refused.stderr
    command("study.grid", "mine.yaml", "--cluster=local", cwd=tmp_path)
    assert load_runs("mine", tmp_path / "runs")["status"].tolist() == ["finished"]


def test_runs_that_end_while_the_server_is_away_are_logged_once_when_it_is_back(
    relay, table, planned, compute, undisturbed, tmp_path, capsys
):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "{data: [t.csv], grid: {width: 4, prior_epochs: 1, epochs: 1, draws: 1, lr: [0.01, 0.02, 0.03]}}"
    )
    study, dataset, runs = planned(tmp_path / "s.yaml")
    record, tracker = (
        RunTable(study, runs, tmp_path / "runs", StudyLog(tmp_path / "runs")).open(),
        Tracker(tmp_path / "runs"),
    )
    for run in runs:
        compute(study, dataset, run, record.store)
        assert record.settle(run)
        relay.away = True
    assert "MLflow does not answer. The work goes on" in capsys.readouterr().err

    relay.away = False
    experiment = tracker.find_study("s")
    assert any(not run.settings for run in tracker.runs(experiment))  # it was made, and we never heard
    record.listener.closed(runs[:1])
    assert [run.status for run in tracker.runs(experiment)] == ["finished"] * 3
    logged = load_runs("s", tmp_path / "runs")
    assert sorted(logged[["kl", "certificate"]].to_numpy().tolist()) == undisturbed(tmp_path / "s.yaml")
    assert tracker._client.list_artifacts(record.logged[runs[0].key].id)
