"""Every page in a real browser, on a store that real smoke studies made."""

import io
import re
import shlex
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import study
from boundlab import audit, compare, monitor
from boundlab.bounds.promise import lower_text, percent
from study.config.study_file import Study, read_study_file
from study.reports.render.folder import build_parts, write_report
from study.reports.render.latex import to_latex
from study.results import load_results, load_runs

TITLE = "<b>Mine</b> *1* $x$ :red[y] :smile: www.example.org"
DATA = "=1+1 <i>'t' *x*"
GRID = "width: 8, prior_epochs: 9, epochs: 3, draws: 2000, batch_size: 50"
HALVED = f"grid: {{{GRID}, prior_lr: [0.05, 1e30], prior_scale: [0.01, 0.3, 1], momentum: [0.5, 0.8, 0.9]}}"
STUDIES = {
    "mine": f"{{title: '{TITLE}', scales: {{smoke: {{}}}}, "
    f"grid: {{{GRID}, prior_lr: [0.05, 1e30], prior_scale: [0.01, 0.1], lr: [0.001, 0.01]}}}}",
    "doomed": f"{{grid: {{{GRID}, prior_lr: 1e30}}, scales: {{smoke: {{}}}}}}",
    "lone": f"{{grid: {{{GRID}, prior_lr: [0.05, 1e30]}}, scales: {{smoke: {{}}}}}}",
    "g2": read_study_file("g2")[1].read_text() + "companions: [e2, mine.yaml, doomed.yaml, lone.yaml]\n",
}


@pytest.fixture(scope="module")
def out(command, tmp_path_factory):
    """One command runs them all, on a table with one input whose target is both a label and a number."""
    folder, x = tmp_path_factory.mktemp("pages"), np.random.default_rng(0).normal(size=400)
    pd.DataFrame({"y": (x > 0).astype(int), "x": x}).to_csv(folder / f"{DATA}.csv", index=False)
    for name, text in STUDIES.items():
        (folder / f"{name}.yaml").write_text(text)
    data = [f"--data={DATA}.csv", "--target=y", "--set=method=exact,sgpr,cglb", "--set=n_inducing=4,8"]
    command("study.grid", "g2.yaml", "--scale=smoke", "--cluster=none", *data, cwd=folder)
    (folder / "halved.yaml").write_text(HALVED)
    command("study.grid", "halved.yaml", "--search=halving", *data[:2], cwd=folder)
    return folder / "runs"


@pytest.fixture(scope="module")
def printed(out, command, table):
    """What each of the commands that write a bundle said."""
    table = table.assign(score=1 / (1 + np.exp(-table["a"])), batch=np.arange(len(table)) % 200)
    table.to_csv(out.parent / "t.csv", index=False)
    flags = {
        "certify": ["--target=kind", "--trials=2"],
        "audit": [
            "--target=label",
            "--score=score",
            "--positive=yes",
            "--require=error<=0.2",
            "--by=kind",
            "--group=batch",
        ],
        "regress": ["--target=b", "--coverage=0.9", "--kernel=matern32"],
    }
    return {
        verb: command(f"study.{verb}", "t.csv", f"--out={verb}", *more, cwd=out.parent).stdout
        for verb, more in flags.items()
    }


@pytest.fixture(scope="module")
def _watched(out, tmp_path_factory):
    """Log a comparison, and a monitor whose third file raises the alarm."""
    folder = tmp_path_factory.mktemp("watched")

    def week(seed, wrong):
        draws = np.random.default_rng(seed).random((3, 300))
        y = draws[0] < 0.5
        return pd.DataFrame({"y": y, "new": y ^ (draws[1] < wrong), "old": y ^ (draws[2] < 0.4)})

    week(0, 0.1).to_csv(file := folder / "pair.csv", index=False)
    compare(file, target="y", prediction=["old", "new"], independent=True, runs=out)
    audit(file, target="y", prediction="new", independent=True, out=folder / "b")
    for seed, wrong in enumerate([0.1, 0.1, 0.5], 1):
        monitor(folder / "b", week(seed, wrong), folder / "weeks", runs=out)


@pytest.fixture(scope="module")
def _tab(serve, out, _watched):
    with serve(out, "--mlflow-ui", "http://127.0.0.1:1/ui") as page:
        yield page


@pytest.fixture
def page(_tab):
    yield _tab
    settled(_tab)
    expect(_tab.get_by_test_id("stException")).to_have_count(0)


@pytest.fixture(scope="module")
def mine(out):
    return load_runs("mine", out).query("status == 'finished'").sort_values("certificate")


def settled(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true]")).to_have_count(0)


def downloaded(page, button):
    settled(page)
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def command_shown(page):
    """The browser fetches the script of a code block late, so its text may come after all the rest."""
    settled(page)
    expect(code := page.get_by_test_id("stCode")).to_contain_text(re.compile(r"\S"))
    return code.inner_text()


def figure(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def test_the_overview_has_progress_reasons_and_best_runs_and_keeps_text_as_text(page, mine):
    page.goto("/")
    expect(page.locator(".study h2").filter(has_text="Mine")).to_have_text(TITLE)
    expect(page.get_by_text("4 of 8 runs finished, 4 failed")).to_be_visible()
    expect(page.get_by_role("cell", name="the prior diverged")).to_have_count(4)
    expect(page.get_by_text("6 of 18 runs finished, 9 failed, 3 stopped early")).to_be_visible()
    expect(page.get_by_text("Every run here has failed")).to_have_count(1)
    row = page.get_by_role("row").filter(has_text=percent(mine["certificate"].min()))
    expect(row.get_by_role("cell").first).to_have_text(DATA)
    expect(page.locator(":is(.study, .table) :is(b, i, em, .katex)")).to_have_count(0)
    best = downloaded(page, page.locator(".st-key-download-mine-smoke-best-csv button"))
    assert best.decode().splitlines()[1].startswith(f"'{DATA},4,")
    row.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(f"Run {mine['run_id'].iloc[0][:8]}")


def test_a_filter_lives_in_the_address_and_follows_to_the_next_page(page, mine):
    page.goto("/certificates?study=mine")
    points = page.locator(".scatterlayer .point")
    expect(points).to_have_count(3 * 4)
    expect(figure(page, "Best certificate")).to_have_text(percent(mine["certificate"].min()))
    correlation = mine["certificate"].corr(mine["kl"], "spearman")
    expect(page.locator(".annotation").last).to_have_text(f"Rank correlation {correlation:.3f}")
    page.get_by_test_id("stSidebar").get_by_text("0.1", exact=True).click()
    expect(points).to_have_count(3 * 2)
    page.get_by_text("Single run (the paper's)").click()
    expect(page.get_by_text("holds only for a run named beforehand")).to_be_visible()
    page.get_by_text("Logarithmic axes").click()
    expect(page).to_have_url(re.compile("log=0"))
    chosen = {"where.prior_scale": ["0.1"], "bound": ["certificate_single"], "log": ["0"]}
    assert (
        parse_qs(urlsplit(page.url).query) == {"study": ["mine"], "scale": ["smoke"], "data": [DATA]} | chosen
    )

    page.reload()
    expect(points).to_have_count(3 * 2)
    kept = mine[mine["prior_scale"] == 0.1]
    axis, drawn = page.locator(".js-plotly-plot").evaluate(
        "c => [c._fullLayout.yaxis.type, [...c._fullData[0].y]]"
    )
    assert (axis, drawn) == ("linear", sorted(kept["certificate_single"]))
    page.get_by_role("link", name="What matters").click()
    expect(page.get_by_text("All settings at once")).to_be_visible()
    expect(page.get_by_text("2 runs, best first")).to_be_visible()
    expect(page.get_by_test_id("stSidebar").get_by_role("button", pressed=True)).to_have_text("0.1")
    expect(page.get_by_role("row").filter(has_text="Learning rate")).to_contain_text("100%")
    expect(page.locator(".js-plotly-plot")).to_have_count(3)


def test_a_filter_that_matches_nothing_can_be_cleared_and_a_point_leads_to_its_run(page, mine):
    page.goto("/certificates?study=mine&where.lr=*7*")
    expect(page.get_by_text("None of the 4 runs matches")).to_be_visible()
    expect(page.get_by_test_id("stSidebar").get_by_text("*7*")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.get_by_text("4 runs, best first")).to_be_visible()
    chart = page.locator(".js-plotly-plot")
    assert downloaded(page, chart.locator(".modebar-btn").last).startswith(b"\x89PNG")

    # The last point drawn is the second colour's worse run, in the panel where the KL keeps runs apart.
    worst = mine[mine["prior_scale"] == 0.1].iloc[-1]
    box = chart.locator(".scatterlayer .point").last.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=100)
    expect(page.get_by_text("1 selected run")).to_be_visible()
    listed = pd.read_csv(io.BytesIO(downloaded(page, page.locator(".st-key-download-runs-csv button"))))
    assert listed[["run_id", "dataset"]].to_numpy().tolist() == [[worst["run_id"], f"'{DATA}"]]
    table = page.get_by_test_id("stDataFrame")
    table.hover()
    expect(page.get_by_role("button", name="Search")).to_be_visible()
    expect(page.get_by_label("Download as CSV")).to_have_count(1)
    expect(page.get_by_label("Download as CSV")).to_be_hidden()  # it would not disarm a formula
    with page.context.expect_page() as opened:
        table.click(position={"x": 25, "y": 50}, delay=100)
    opened.value.wait_for_url(re.compile(f"/run.*run={worst['run_id']}"), wait_until="commit")
    opened.value.close()
    page.get_by_test_id("stSidebar").get_by_text("0.01", exact=True).first.click()
    expect(page.get_by_text("2 runs, best first")).to_be_visible()  # a filter ends the selection
    page.goto(f"/run?study=mine&run={worst['run_id']}")
    expect(figure(page, "Hold-out bound")).to_have_text(percent(worst["holdout_bound"]))
    expect(page.locator("h1")).to_have_text(f"Run {worst['run_id'][:8]}")


def test_a_run_is_taken_apart_and_its_command_names_that_very_run(page, mine, out):
    run = mine.iloc[1]
    page.goto(f"/run?study=mine&run={run['run_id']}&rows=1")
    expect(figure(page, "What-if, no certificate")).to_have_text(percent(run["certificate"]))
    expect(page.locator(".st-key-training .scatterlayer .trace")).to_have_count(3)
    for term in ("Monte Carlo slack", "Price of choosing", "Hold-out bound", "Majority-class error"):
        expect(page.locator(".st-key-certificate-parts").get_by_text(term)).to_be_visible()
    link = re.compile(rf"http://127.0.0.1:1/ui/#/experiments/\d+/runs/{run['run_id']}")
    expect(page.get_by_role("link", name="Open in MLflow")).to_have_attribute("href", link)

    words = shlex.split(command_shown(page))
    assert words[4:8] == [f"--data={out.parent / DATA}.csv", "--target=y", "--scale", "smoke"]
    overrides = dict(word.split("=") for word in words[words.index("--set") + 1 :: 2])
    [settings] = Study(*read_study_file(words[3]), "smoke", overrides).expand(DATA)
    assert {"dataset": DATA, **dict(settings)} == load_results("mine", out).logged[run["run_id"]].settings


def test_the_paper_page_shows_the_reports_own_tables_and_figures(page, out):
    table = build_parts(load_results("e2", out), "smoke")[0]
    page.goto("/paper")
    expect(page.locator("table").first.locator("td")).to_have_text(table.cells.to_numpy().ravel().tolist())
    assert downloaded(page, page.get_by_role("button", name="LaTeX").first).decode() == to_latex(table)
    page.get_by_text("Figure 3", exact=True).click()
    expect(page.get_by_role("img", name="in the paper's Tables 2 to 6")).to_be_visible()
    assert downloaded(page, page.get_by_role("button", name="PDF").first).startswith(b"%PDF")
    page.get_by_text("Table 4", exact=True).click()
    expect(page.get_by_test_id("stCode")).to_contain_text("grid e5 --scale laptop")
    page.goto("/paper?part=figure2&study=mine")
    expect(page.get_by_role("img", name=f"4 runs on {DATA}")).to_be_visible()


def test_the_gp_page_has_its_charts_and_the_fit(page, out):
    runs = load_runs("g2", out)
    page.goto("/gp")
    best = (runs["lml_lower"] / runs["n_train"]).max()
    expect(figure(page, "LML lower bound")).to_have_text(lower_text(best, 4))
    for name in ("lower-bounds", "gaps", "brackets", "noise", "rmse", "nlpd", "cg-steps"):
        expect(page.locator(f".st-key-{name} .point").first).to_be_attached()
    fit = page.locator(".st-key-fit .js-plotly-plot")
    expect(fit.get_by_text("95% interval")).to_be_visible()
    expect(fit.locator(".xtitle, .ytitle")).to_have_text(["x", "y"])
    mean = fit.evaluate("chart => [...chart._fullData.find(trace => trace.name == 'Mean').y]")
    assert (round(mean[25]), round(mean[75])) == (0, 1)
    page.get_by_role("link", name="A run").click()
    expect(page.get_by_text("Repeat it")).to_be_visible()


def test_a_study_of_only_failed_runs_says_why_and_what_to_do(page):
    page.goto("/certificates?study=doomed")
    expect(page.get_by_role("cell", name="the prior diverged")).to_be_visible()
    expect(page.get_by_text("lower the learning rates")).to_be_visible()
    page.get_by_role("link", name="A run").click()
    expect(page.get_by_text("This run failed: the prior diverged")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("lower the learning rates")).to_be_visible()


@pytest.mark.parametrize("verb", ["certify", "audit", "regress"])
def test_a_results_page_says_what_its_command_said(verb, printed, page):
    page.goto(f"/run?study={verb}-t")
    expect(page.get_by_text("Repeat it")).to_be_visible()
    *paragraphs, _commands = printed[verb].split("\n\n")
    for line in "\n".join(paragraphs).splitlines():
        words = map(re.escape, line.split())
        expect(page.get_by_test_id("stMain")).to_contain_text(re.compile(r"\s*".join(words)))
    assert re.match(rf"cd \S+ && boundlab {verb} t.csv --out=repeat-", command_shown(page))
    shown = page.get_by_test_id("stMain").inner_text()
    assert "paper scale" not in shown and ("no better than always" in shown) == (verb == "certify")
    assert b"How to check it" in downloaded(page, page.get_by_role("button", name="Report, as HTML"))
    page.goto("/")
    expect(page.locator(".promise").filter(has_text=paragraphs[0].splitlines()[0])).to_be_visible()


def test_a_comparison_and_a_monitors_latest_course_are_drawn_from_the_log(page):
    page.goto("/run?study=compare-pair")
    expect(page.locator(".verdict")).to_have_text("new is ahead")
    expect(page.locator(".stretch")).to_be_visible()
    page.goto("/run?study=monitor-weeks")
    expect(page.locator(".verdict")).to_have_text("Contradicted")
    expect(page.locator(".course .dot")).to_have_count(3)
    page.goto("/")
    expect(page.locator(".notice.error").filter(has_text="Alarm: later rows")).to_be_visible()


@pytest.mark.parametrize("address", ["/", "/certificates?study=audit-t", "/search?study=audit-t"])
def test_a_certificate_keeps_its_conditions_on_every_page(address, printed, page, out):
    answered = load_runs("audit-t", out)["answered"].item()
    assert answered < 0.9
    page.goto(address)
    for condition in (f"(about {answered:.0%} of all)", "Each value of 'batch' is a group"):
        expect(page.get_by_test_id("stMain")).to_contain_text(condition)
        assert condition in write_report(load_results("audit-t", out), "command", out.parent / "report")


def test_two_runs_are_compared(page, mine):
    first, other = (
        mine.iloc[0],
        mine[(mine["lr"] != mine["lr"].iloc[0]) & (mine["prior_scale"] == mine["prior_scale"].iloc[0])].iloc[
            0
        ],
    )
    page.goto(f"/compare?study=mine&run={first['run_id']}&other={other['run_id']}")
    rows = page.get_by_role("row")
    expect(rows.filter(has_text="Learning rate").get_by_role("cell")).to_have_text(
        ["Learning rate", str(first["lr"]), str(other["lr"])]
    )
    expect(rows.filter(has_text="Hold-out bound")).to_contain_text(percent(other["holdout_bound"]))
    expect(rows.filter(has_text="Monte Carlo slack")).to_be_visible()
    expect(page.locator(".st-key-training .scatterlayer .trace")).to_have_count(6)
    expect(rows.filter(has_text="Prior scale")).to_have_count(0)


def test_a_search_lists_its_runs_and_counts_only_those_that_reached_a_rung(page, out):
    runs = load_runs("halved", out).sort_values("certificate")
    page.goto("/search?study=halved")
    expect(figure(page, "Best certificate")).to_have_text(percent(runs["certificate"].min()))
    expect(page.get_by_text(f"The best run is {runs['run_id'].iloc[0][:8]}. momentum=")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="step 1").first.get_by_role("cell")).to_have_text(
        ["step 1", "9", "3"]
    )
    expect(page.locator(".st-key-best-so-far .xtitle")).to_contain_text("on the clock")
    chart = page.locator(".st-key-rung-scores .js-plotly-plot")
    stopped, finished = chart.evaluate("c => [2, 1].map(i => [...c._fullData[i].y].filter(y => y > 0))")
    assert len(stopped) == 3 and min(stopped) >= max(finished)
    listed = pd.read_csv(io.BytesIO(downloaded(page, page.locator(".st-key-download-runs-csv button"))))
    assert len(listed) == 18 and listed["stopped_at"].count() == 3

    page.get_by_role("row").filter(has_text="diverged").get_by_role("link").click()
    expect(page.get_by_text("Failed runs: 9")).to_be_visible()


def test_what_matters_counts_the_pruned_runs_and_gives_only_advice_that_runs_support(page):
    page.goto("/settings?study=halved&where.momentun=1")
    expect(page.get_by_text("9 runs, best first")).to_be_visible()
    expect(page.locator(".table tr").nth(1)).to_contain_text("prior_scale")
    expect(page.get_by_text("Did you mean 'momentum'")).to_be_visible()
    page.goto("/settings?study=halved&measure=certificate")
    expect(page.get_by_text("so it supports no advice")).to_be_visible()
    settled(page)
    expect(page.get_by_text("What to try next")).to_have_count(0)


def test_a_short_id_is_followed_to_the_comparison_and_a_narrow_window_cuts_nothing(page, mine, out, table):
    short = mine["run_id"].iloc[2][:8]
    page.goto(f"/run?study=mine&run={short}")
    expect(page.locator("h1")).to_have_text(f"Run {short}")
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(page.get_by_role("row").filter(has_text=f"A: {short}").first).to_be_visible()
    page.goto("/certificates?study=mine&where.lr=0.001&where.prior_scale=0.01")
    expect(page.get_by_text("1 run", exact=True)).to_be_visible()
    assert page.locator(".js-plotly-plot").evaluate("chart => chart._fullLayout.xaxis2.range[1]") <= 1.02
    page.set_viewport_size({"width": 1280, "height": 1000})
    file = {"name": "shares", "report": "paper.table3", "grid": {"prior_epochs": 1, "epochs": 1, "draws": 9}}
    study.run(file, data=dict.fromkeys(["spambase", "bioresponse", "har"], table), out=out, cluster="none")
    for _ in range(20):  # the list of studies is kept for a few seconds
        page.goto("/paper?study=shares")
        expect(page.locator("h1")).to_be_visible()
        settled(page)
        if (wide := page.locator(".table", has_text="bioresponse").first).count():
            break
        page.wait_for_timeout(1000)
    assert "bioresponse" in wide.inner_text()
    assert wide.evaluate("table => table.scrollWidth <= table.clientWidth")
    page.set_viewport_size({"width": 1440, "height": 1000})


def test_a_study_with_failures_leads_to_its_reasons_and_blames_no_filter(page):
    page.goto("/settings?study=mine&where.lr=0.001&where.prior_scale=0.01")
    expect(page.get_by_text("Loosen the filters, or run more")).to_be_visible()
    page.goto("/")
    page.locator("a[href*='study=lone']", has_text="Explore").click()
    expect(page.get_by_text("Every run, best first: 2")).to_be_visible()
    page.get_by_role("link", name="What matters").click()
    expect(page.get_by_text("It takes two finished runs to compare. Run more")).to_be_visible()
    page.get_by_role("row").filter(has_text="the prior diverged").get_by_role("link").click()
    expect(page.get_by_text("Failed runs: 1")).to_be_visible()


def test_a_table_of_runs_has_room_for_each_header_after_a_change_of_study(page):
    """The table is a canvas, so this hears what is drawn on it, and looks at where each header ends."""
    page.set_viewport_size({"width": 1280, "height": 1700})
    page.goto("/settings?study=mine")
    expect(page.get_by_text("4 runs, best first")).to_be_visible()
    page.get_by_test_id("stDataFrame").locator("canvas").first.wait_for()
    page.evaluate("""() => {
        const pen = CanvasRenderingContext2D.prototype, write = pen.fillText;
        window.drawn = {};
        pen.fillText = function (text, x, y) {
            if (y < 30) drawn[text] = [x, x + this.measureText(text).width];
            write.apply(this, arguments);
        };
    }""")
    page.get_by_role("combobox", name="Study").fill("g2")
    page.get_by_role("option", name="g2").click()
    headers = [
        "LML lower bound per row",
        "Inducing points M",
        "Method",
        "LML upper bound per row",
        "Test RMSE",
    ]
    page.wait_for_function("headers => headers.every(header => header in drawn)", arg=headers)
    settled(page)
    spans = sorted(page.evaluate("headers => headers.map(header => drawn[header])", headers))
    assert all(end < start for (_, end), (start, _) in pairwise(spans)), spans
    # The best run is exact, and so says nothing of inducing points.
    expect(page.locator(".table tr", has_text="n_inducing")).to_contain_text("the best run has none")
    page.set_viewport_size({"width": 1440, "height": 1000})


def test_the_menu_switches_to_the_dark_theme(page):
    page.goto("/certificates?study=doomed")
    page.get_by_test_id("stMainMenu").get_by_role("button").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
