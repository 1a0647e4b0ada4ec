"""Time the dashboard in Chromium on a study of 10,000 runs: python -m benchmarks.dashboard

The runs are made up. Each is a copy of a real run's record with other settings and evidence.
"""

import argparse
import itertools
import json
import math
import os
import random
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from study.families import Choices
from study.families.pnn.metrics import restate

_TEMPLATE = Path(__file__).parents[1] / "tests" / "study" / "storage" / "formats" / "format-1.tar.gz"
_GRID = {
    "prior_scale": [0.01, 0.02, 0.03, 0.05, 0.1],
    "dropout": [0.01, 0.05, 0.1, 0.2],
    "prior_lr": [0.001, 0.002, 0.005, 0.01, 0.02],
    "lr": [0.001, 0.002, 0.005, 0.01, 0.02],
    "momentum": [0.9, 0.95, 0.98, 0.99],
    "seed": [0, 1, 2, 3, 4],
}
RUNS = math.prod(map(len, _GRID.values()))
_PICTURES = (
    """() => [...document.querySelectorAll(".js-plotly-plot image")].map(i => i.href.baseVal.length)"""
)


def build_store(folder: Path, runs: int = RUNS) -> Path:
    """Return an output folder whose study `old` has that many runs, up to `RUNS`."""
    with tarfile.open(_TEMPLATE) as archive:
        archive.extractall(folder, filter="data")
    with closing(sqlite3.connect(folder / "runs" / "mlflow.db")) as store, store:
        model = store.execute("select run_uuid from runs").fetchone()
        params, metrics, tags = (
            dict(store.execute(f"select key, value from {table} where run_uuid = ?", model))
            for table in ("params", "latest_metrics", "tags")
        )
        store.execute("update runs set lifecycle_stage = 'deleted'")
        store.execute("pragma cache_size = -300000")
        chance = random.Random(0)
        for number, point in enumerate(list(itertools.product(*_GRID.values()))[:: RUNS // runs][:runs]):
            run, settings = f"{chance.getrandbits(128):032x}", dict(zip(_GRID, point, strict=True))
            store.execute(
                "insert into runs (run_uuid, name, status, start_time, end_time, lifecycle_stage, "
                "experiment_id, artifact_uri, user_id) values (?, '', 'FINISHED', ?, ?, 'active', 1, '', '')",
                (run, number, number + 1),
            )
            for table, values in {
                "params (run_uuid, key, value) values (?, ?, ?)": params | settings,
                "tags (run_uuid, key, value) values (?, ?, ?)": tags | {"boundlab.key": run},
                "latest_metrics (run_uuid, key, value, timestamp, step, is_nan) values (?, ?, ?, 0, 0, 0)": (
                    _metrics(metrics, settings, chance)
                ),
            }.items():
                store.executemany(f"insert into {table}", [(run, *item) for item in values.items()])
        where = "where key = 'boundlab.study'"
        facts = json.loads(store.execute(f"select value from experiment_tags {where}").fetchone()[0])
        facts["planned"] = {"paper": {"digits": runs}}
        store.execute(f"update experiment_tags set value = ? {where}", [json.dumps(facts)])
    return folder / "runs"


def _metrics(model: dict[str, float], settings: dict[str, float], chance: random.Random) -> dict[str, float]:
    prior = (0.03 + 0.1 * settings["dropout"] + 1e-5 / settings["prior_lr"]) * chance.lognormvariate(0, 0.1)
    error = (prior + 10 * settings["prior_scale"] ** 2) * chance.lognormvariate(0, 0.1)
    metrics = model | {
        "errors": round(error * model["draws"]),
        "kl": 50 * settings["lr"] / (1 - settings["momentum"]) * chance.lognormvariate(0, 0.5),
        "test_error": error * chance.lognormvariate(0, 0.1),
        "prior_mean_error": prior,
    }
    return metrics | restate(metrics, Choices(500, RUNS))


def wait_for_port(server: subprocess.Popen[bytes], port: int) -> None:
    """Return once the server listens, or has ended."""
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)


def _until_drawn(page: Page, count: int, since: float, before: list[int]) -> float:
    """Wait until the page counts that many runs and has painted three pictures other than `before`."""
    page.wait_for_function(
        f"""([count, before]) => {{
            const now = ({_PICTURES})();
            const painted = now.length == 3 && `${{now}}` != `${{before}}`;
            return painted && document.body.textContent.includes(count);
        }}""",
        arg=[f"Showing {count:,} of", before],
        polling=30,
        timeout=300_000,
    )
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return time.perf_counter() - since


def _measure(page: Page, out: Path) -> dict[str, float]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "boundlab.dashboards", "--out", str(out), "--port", str(port)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for_port(server, port)
            opened = time.perf_counter()
            page.goto(f"http://127.0.0.1:{port}/certificates", wait_until="commit")
            seconds = {"The command starts serving": opened - started}
            seconds["The first chart, from then"] = _until_drawn(page, RUNS, opened, [])
            pill = page.get_by_test_id("stSidebar").get_by_text("0.2", exact=True)
            for name, count in {"A filter to 2,500 runs": RUNS // 4, "Dropping it again": RUNS}.items():
                page.wait_for_timeout(2500)
                pill.hover()
                before = page.evaluate(_PICTURES)
                clicked = time.perf_counter()
                page.mouse.down()
                page.mouse.up()
                seconds[name] = _until_drawn(page, count, clicked, before)
            return seconds
        finally:
            server.terminate()


def _main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="each with a new server and browser")
    repeats = parser.parse_args().repeats
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    chromium, results = shutil.which(os.environ.get("BOUNDLAB_CHROMIUM", "chromium")), []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        out = build_store(Path(folder))
        for _ in range(repeats):
            with playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]) as browser:
                results.append(_measure(browser.new_page(viewport={"width": 1440, "height": 900}), out))
    print("| with 10,000 runs | seconds, median | range |\n| --- | --- | --- |")
    for name in results[0]:
        times = [result[name] for result in results]
        print(f"| {name} | {statistics.median(times):.2f} | {min(times):.2f} to {max(times):.2f} |")


if __name__ == "__main__":
    _main()
