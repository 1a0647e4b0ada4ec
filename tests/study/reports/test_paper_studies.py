"""E2 to E5 and E1's CNN, at smoke scale, through the real command and MLflow."""

import pandas as pd
import pytest

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from study.bundles.verify import verify
from study.config.dependencies import in_order
from study.config.study_file import Study, read_study_file
from study.data.sources import Sources
from study.engine.plan import plan_runs
from study.fit.export import export
from study.reports.paper import LAYOUTS
from study.reports.render.folder import build_parts, write_report
from study.results import load_results, load_runs

INHERITED = ["dropout", "prior_lr", "prior_momentum", "prior_scale", "lr", "momentum"]


@pytest.fixture(scope="module")
def out(command, tmp_path_factory):
    """One command runs them all, as the companions of a study that tries E1's CNN."""
    folder = tmp_path_factory.mktemp("paper")
    e1 = read_study_file("e1")[1].read_text().replace("  epochs: 100", "  epochs: 100\n  architecture: cnn4")
    (folder / "cnn.yaml").write_text(e1 + "companions: [e3, e4, e5, e5-cnn]\n")
    printed = command(
        "study.grid", "cnn.yaml", "--scale=smoke", "--data=digits", "--cluster=none", cwd=folder
    ).stdout
    assert printed.count("e2 at smoke scale: 4 runs finished") == 1
    return folder / "runs"


@pytest.mark.parametrize(
    ("name", "count"),
    [("e2", 864 * 2 * 6), ("e3", (36 + 5) * 6), ("e3-erm", 144), ("e4", 26), ("e5", 130), ("e5-cnn", 18)],
)
def test_the_paper_scale_has_the_papers_runs(name, count):
    study = Study(*read_study_file(name))
    assert sum(len(plan_runs(study, Sources().describe(d), study.expand(d))) for d in study.data) == count


@pytest.mark.parametrize("name", ["e2", "e3", "e4", "e5", "e5-cnn"])
def test_halving_sets_no_cell_of_a_table_against_another(name):
    study = Study(*read_study_file(name))
    layout = LAYOUTS[study.file.report.removeprefix("paper.")]
    for data in study.data:
        places = {(case, layout.row(settings)) for settings, case in study.cases(data).items()}
        assert len(places) == len(dict(places))


@pytest.mark.parametrize("scale", ["laptop", "paper"])
def test_a_data_free_prior_keeps_its_own_scales_and_all_its_epochs(scale):
    runs = Study(*read_study_file("e3"), scale).expand("mnist", {"prior_scale": 0.01, "lr": 0.001})
    free = [run for run in runs if not run.prior_fraction]
    assert {0.03, 0.05, 0.1} <= {run.prior_scale for run in free}
    assert {run.epochs for run in free} == {100}
    assert {run.prior_scale for run in runs if run.prior_fraction} == {0.01}


@pytest.mark.parametrize(
    ("name", "count"), [("cnn", 8), ("e2", 4), ("e3", 6), ("e3-erm", 2), ("e4", 3), ("e5", 7), ("e5-cnn", 9)]
)
def test_every_run_finishes(name, count, out):
    assert load_runs(name, out)["status"].tolist() == ["finished"] * count


def test_cnn4_is_really_a_cnn(out):
    assert set(load_runs("cnn", out)["parameters"]) == {320 + 18_496 + 257 * 128 + 1290}


def test_a_later_study_takes_e2s_best_settings_and_pays_for_all_that_could_have_been_taken(out):
    e2, e4 = load_runs("e2", out), load_runs("e4", out)
    best = e2[e2["prior_validation"]].sort_values("certificate").iloc[0]
    assert (e4[INHERITED] == best[INHERITED]).all(axis=None)
    assert set(e4["priors_tried"]) == set(e4["runs_tried"]) == {3 * 4}


def test_each_objective_learns_another_prior(out):
    runs = load_runs("e5", out)
    assert runs["kl"].nunique() == len(runs)


@pytest.mark.parametrize(
    ("name", "table", "rows"),
    [
        ("e2", "table2", 2),
        ("e3", "table3", 7),
        ("e4", "table5", 3),
        ("e5", "table4", 7),
        ("e5-cnn", "table6", 9),
    ],
)
def test_each_report_has_its_table_and_figure_3(name, table, rows, out):
    first, *_, last = build_parts(load_results(name, out), "smoke")
    assert (first.name, len(first.cells)) == (table, rows)
    assert "the 27 runs behind the tables" in last.caption


def test_a_report_is_written_in_every_format(out, tmp_path):
    assert "Run at smoke scale" in write_report(load_results("e3", out), "smoke", tmp_path)
    assert len(pd.read_csv(tmp_path / "table3.csv")) == 7
    assert {"table3.md", "table3.tex", "figure3.pdf"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inherit: {study: mine.yaml, keys: [lr]}", "in a circle: mine -> mine"),
        ("inherit: {study: e2, keys: [rl]}", "unknown key 'rl'"),
        ("companions: [e9]", "unknown study"),
    ],
)
def test_a_bad_link_between_studies_is_refused(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        in_order(Study(*read_study_file(str(tmp_path / "mine.yaml"))))


@pytest.mark.parametrize("name", ["cnn", "e3-erm", "e5"])
def test_a_run_of_each_kind_is_exported_and_verifies(name, out, tmp_path):
    runs = load_runs(name, out)
    # The objective bbb learns the prior's scales too.
    run = (runs[runs["prior_objective"] == "bbb"] if name == "e5" else runs).iloc[0]
    export(run["run_id"], tmp_path / "b", out)
    assert not verify(tmp_path / "b", "digits").failed
    summary = Bundle.read(tmp_path / "b")["certificate.json"]
    assert (summary["certificate"], summary["test_error"]) == (run.get("certificate"), run["test_error"])
