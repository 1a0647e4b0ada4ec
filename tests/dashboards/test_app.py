"""The dashboard in a real browser, on a store that a real study made."""

import socket

from playwright.sync_api import expect

from study.reports.text import bound_text
from study.results import load_runs


def test_it_plots_every_finished_run_three_times(dashboard, first_study):
    page, runs = dashboard(first_study.out), load_runs("mine", first_study.out)
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    expect(page.locator(".scatterlayer .point")).to_have_count(3 * 4)
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(bound_text(runs["certificate"].min()))
    expect(page.get_by_text("=t: of 8 runs, 4 failed.")).to_be_visible()
    expect(page.locator("h1")).to_have_text("<b>Mine</b> *1* $x$ :red[y] :smile: www.example.org")
    expect(page.locator("h1 :is(b, em, a, .katex)")).to_have_count(0)

    page.get_by_text("Single run (the paper's)").click()
    expect(page.get_by_text("holds only for a run named beforehand")).to_be_visible()
    expect(page.get_by_test_id("stException")).to_have_count(0)


def test_an_empty_folder_says_what_to_do_and_stays_empty(dashboard, tmp_path):
    expect(dashboard(tmp_path).get_by_text("No study has run in")).to_be_visible()
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in command("dashboards", "--port", taken.getsockname()[1], status=2).stderr
