"""The dashboard in a real browser while its store appears, grows and breaks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sql
from playwright.sync_api import expect

from benchmarks.dashboard import build_store, wait_for_port
from boundlab.bounds.promise import percent
from boundlab.dashboards.crowd import MOST_MARKERS
from study.results import load_runs
from study.tracking.client import QUIET, Tracker

RUNS = MOST_MARKERS + 1


def log_search(tracker, trial):
    """Log a run of a family that the dashboard has never heard of. Trial 14 is the last, and is certified."""
    facts = {"family": "search", "title": "", "report": "", "notes": {}, "planned": {"paper": {"t": 15}}}
    tags = {
        "key": str(trial),
        "dataset": "t",
        "scale": "paper",
        "fingerprint": "f",
        "warnings": "Mind <b>this</b>.",
    }
    run = tracker.start(tracker.open_study("search", facts), "trial", tags)
    settings = {
        "rate": 0.3 if trial == 14 else 0.7**trial,
        "kind": f"<b>{trial % 2}</b>",
        "width": 8 * (trial % 2),
        "layers": [8] * (trial % 3 + 1),
    }
    certified = {"certificate": 0.12341, "delta": 0.025, "delta_mc": 0.01}
    metrics = certified if trial == 14 else {"validation_loss": 1 / (1 + trial)}
    tracker.write(run, settings=settings, metrics=metrics)
    tracker.close(run, "finished")


def test_it_follows_a_store_from_nothing_to_a_crowd_of_runs_and_to_ruin(serve, tmp_path):
    out = tmp_path / "runs"
    with serve(out) as page:
        page.goto("/")
        expect(page.get_by_text("No study has run in")).to_be_visible()
        assert not out.exists()

        build_store(tmp_path / "elsewhere", RUNS).rename(out)
        expect(page.get_by_text(f"{RUNS:,} of {RUNS:,} runs finished")).to_be_visible()
        tracker = Tracker(out)
        for trial in range(15):
            log_search(tracker, trial)
        expect(page.get_by_text("15 of 15 runs finished")).to_be_visible()
        expect(page.get_by_role("cell", name="12.35%")).to_be_visible()

        page.get_by_role("link", name="Certificates").click()
        expect(page.get_by_text(f"{RUNS:,} runs, best first")).to_be_visible()
        expect(page.locator(".js-plotly-plot image")).to_have_count(3)
        panel = page.locator(".nsewdrag").last.bounding_box()
        page.mouse.move(panel["x"] + 3, panel["y"] + 3)
        page.mouse.down()
        page.mouse.move(panel["x"] + panel["width"] - 3, panel["y"] + panel["height"] - 3, steps=3)
        page.mouse.up()
        expect(page.get_by_text(f"{RUNS:,} selected runs")).to_be_visible()

        page.goto("/settings?study=search&where.rate=0..0.5")
        expect(page.get_by_text("12 runs, best first")).to_be_visible()
        expect(page.get_by_role("row").filter(has_text="Rate")).to_contain_text("try smaller")
        expect(page.get_by_text("No advice: it only changes with kind")).to_be_visible()
        expect(page.locator(".st-key-effects").get_by_text("<b>1</b>")).to_be_visible()
        page.get_by_role("link", name="Certificates").click()
        expect(page.get_by_text("1 run", exact=True)).to_be_visible()
        page.get_by_role("link", name="Open this run").click()
        expect(page.get_by_text("96.5%, this stochastic classifier errs on at most 12.35%")).to_be_visible()
        expect(page.get_by_text("Mind <b>this</b>.")).to_be_visible()
        expect(page.get_by_text("recorded without its command")).to_be_visible()

        (out / "mlflow.db").write_text("not a database" * 100)
        page.get_by_role("button", name="Show newer results").click()
        expect(page.get_by_text("Check --out, and that the file is whole")).to_be_visible()


@pytest.fixture
def postgresql(free_port):
    """The address of an empty database on a server of its own."""
    pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    port, user = free_port(), "postgres" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        where = {"user": user, "cwd": folder}
        subprocess.run([initdb, "-D", folder, "-U", "me", "--auth=trust", "--no-sync"], check=True, **where)
        control = [Path(initdb).resolve().with_name("pg_ctl"), "-D", folder, "-l", "log"]
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start"], check=True, **where)
        yield f"postgresql+psycopg://me@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "stop"], check=True, **where)


def copy_study(source, target):
    with sql.create_engine(source).connect() as old, sql.create_engine(target).begin() as new:
        for name in ("experiments", "experiment_tags", "runs", "params", "tags", "latest_metrics"):
            rows = old.execute(sql.text(f"select * from {name}")).mappings()
            table = sql.Table(name, sql.MetaData(), autoload_with=new)
            new.execute(table.insert(), [dict(row) for row in rows if row.get("experiment_id") != 0])


def test_it_shows_a_crowd_of_seeded_runs_from_postgresql_and_from_a_server(
    postgresql, serve, free_port, tmp_path, monkeypatch
):
    out, port = build_store(tmp_path, RUNS), free_port()
    runs = load_runs("old", out)
    assert len(runs) > 1000 and runs["seed"].nunique() == 5
    options = ["--workers=1", "--host=127.0.0.1", f"--port={port}", f"--backend-store-uri={postgresql}"]
    environment = os.environ | QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True) as server:
        try:
            wait_for_port(server, port)
            copy_study(f"sqlite:///{out}/mlflow.db", postgresql)
            for address in (postgresql, f"http://127.0.0.1:{port}"):
                monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
                with serve(tmp_path / "none") as page:
                    page.goto("/")
                    expect(page.get_by_text(f"{RUNS:,} of {RUNS:,} runs finished")).to_be_visible()
                    expect(page.get_by_role("cell", name=percent(runs["certificate"].min()))).to_be_visible()
                    page.goto("/settings?where.seed=1&where.seed=2")
                    expect(page.get_by_text(f"{runs['seed'].isin([1, 2]).sum()} runs, best")).to_be_visible()
                    expect(page.locator(".table")).to_contain_text("prior_scale")
                    expect(page.locator(".table")).not_to_contain_text("seed")
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_a_port_in_use_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "another --port"
            in command("boundlab.dashboards", "--port", taken.getsockname()[1], status=2).stderr
        )
