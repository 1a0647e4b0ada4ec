"""The dashboard in a real browser while its store appears, grows and breaks."""

import socket

from playwright.sync_api import expect

from benchmarks.dashboard import build_store
from boundlab.dashboards.crowd import MOST_MARKERS
from study.tracking.client import Tracker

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


def test_a_port_in_use_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "another --port"
            in command("boundlab.dashboards", "--port", taken.getsockname()[1], status=2).stderr
        )
