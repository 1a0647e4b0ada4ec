"""The GP family and its reports."""

import io
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boundlab.bounds.promise import lower_text, upper_text
from boundlab.models.errors import InputError
from boundlab.models.gp.methods import METHODS
from boundlab.models.gp.process import GaussianProcess
from boundlab.models.gp.settings import FitSettings
from study.config.study_file import Study, read_study_file
from study.data.dataset import Description
from study.engine.plan import plan_runs
from study.families import Job
from study.families.gp import GP
from study.families.gp.settings import GPSettings
from study.families.gp.stages import fit, rows_of
from study.reports import gp
from study.reports.gp_figures import with_variants
from study.reports.render.folder import build_parts, write_report
from study.results import Results
from tests.datasets import dataset_of

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
AWKWARD_NAME = r"_a$b$ & 100% | \x"


def table(rows=120):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 2))
    return pd.DataFrame(
        {"a": x[:, 0], "b": x[:, 1], "y": np.sin(2 * x[:, 0]) + 0.1 * random.normal(size=rows)}
    )


@cache
def smoke(name, **overrides):
    """A study's smoke scale, computed in this process."""
    study = Study(*read_study_file(name), "smoke", {k: list(values) for k, values in overrides.items()})
    grid, dataset = study.expand("any"), dataset_of(AWKWARD_NAME, table())
    rows = []
    for shape in {settings.shape() for settings in grid}:
        batch = [settings for settings in grid if settings.shape() == shape]
        outputs = fit(dataset, [Job(settings, {}) for settings in batch], "cpu")
        rows += [dict(settings) | output.metrics for settings, output in zip(batch, outputs, strict=True)]
    runs = pd.DataFrame(rows).assign(dataset=AWKWARD_NAME, scale="smoke", status="finished")
    planned = {"smoke": {AWKWARD_NAME: len(runs)}}
    settings = list(GPSettings.model_fields)
    return Results(name, name, "gp", study.file.report, {}, planned, settings, runs, [], None)


@pytest.mark.parametrize("name", ["g1", "g2", "g3"])
def test_every_run_brackets_its_exact_value(name):
    runs = smoke(name).runs
    assert ((runs["lml_lower"] <= runs["lml_exact"]) & (runs["lml_exact"] <= runs["lml_upper"])).all()
    assert (runs["n_train"] == 80).all()


def test_g1_compares_the_bounds_at_one_setting():
    runs = smoke("g1").runs
    assert runs["lml_exact"].nunique() == 1
    lower = runs.pivot(index="n_inducing", columns="method", values="lml_lower")
    assert ((lower["sgpr"] < lower["cglb"]) & (lower["cglb"] < lower["neighbour"])).all()
    surveyed = runs[runs["method"] == "neighbour"]
    gap = surveyed["lml_exact"] - surveyed["lml_lower"]
    np.testing.assert_allclose(gap, surveyed["slack_neighbour"], atol=2e-3)


def test_the_variance_error_is_that_against_the_exact_gp():
    dataset, run = dataset_of("t", table()), GPSettings(method="sgpr", n_inducing=4, max_iter=0)
    [output], rows = fit(dataset, [Job(run, {})], "cpu"), rows_of(dataset, run)
    sparse, exact = (
        GaussianProcess(*rows.train, FitSettings(method, n_inducing=4, max_iter=0))
        .fit()
        .predict(rows.test[0])[1]
        for method in ("sgpr", "exact")
    )
    assert output.metrics["variance_error"] == pytest.approx(np.abs((sparse / exact) ** 2 - 1).mean())
    errors = smoke("g1").runs.pivot(index="n_inducing", columns="method", values="variance_error")
    assert (errors["neighbour"] < errors["cglb"]).all()


def test_the_pages_words_fit_each_study():
    g1, g2, g3 = (with_variants(each, each.runs, ["n_inducing"]) for each in map(smoke, ["g1", "g2", "g3"]))
    assert "rain" not in gp.finding(g1) and gp.overview(g1)[0].caption.startswith("Higher is tighter")
    assert "own hyperparameters" in gp.overview(g2)[0].caption
    assert "quickest for exact" in gp.finding(g2.assign(fit_seconds=1 + (g2["method"] != "exact")))
    steps = np.where(g3["cg_warm_start"], 10, 16)
    steps[steps.argmax()] = 500  # a run that stopped early
    assert "1.6 times" in gp.finding(g3.assign(steps=steps))


def test_g2_runs_every_method_and_labels_the_estimate():
    runs = smoke("g2").runs
    assert sorted(runs["method"]) == sorted(METHODS)
    assert runs.dropna(subset="lml_estimate")["method"].tolist() == ["iterative"]
    run = runs[runs["method"] == "iterative"].iloc[0].dropna()
    assert "which is no bound" in GP().describe(GPSettings(), run.to_dict())


@pytest.mark.parametrize(
    ("name", "figures"),
    [("g1", ["gap", "slack"]), ("g2", ["noise", "nlpd-progress"]), ("g3", ["tolerance", "training"])],
)
def test_reports_have_their_figures_and_keep_text_as_text(name, figures, tmp_path):
    page = write_report(smoke(name), "smoke", tmp_path)
    assert all((tmp_path / f"{figure}.png").read_bytes().startswith(b"\x89PNG") for figure in figures)
    assert r"\_a\$b\$ \& 100% \| \\x" in page
    assert all(r"\_a\$b\$ \& 100\%" in path.read_text() for path in tmp_path.glob("*.tex"))


@pytest.mark.parametrize("name", ["g1", "g2", "g3"])
def test_reports_keep_a_varied_setting_apart_and_need_no_test_rows(name):
    results = smoke(name, method=("cglb",), max_cg_steps=(1, 50), test_fraction=(0,), max_iter=(2,))
    cells = build_parts(results, "smoke")[0].cells
    assert set(cells["method"]) == {"cglb max_cg_steps=1", "cglb max_cg_steps=50"}
    assert len(cells) == len(results.runs)


@pytest.mark.parametrize("scale", ["paper", "laptop", "smoke"])
@pytest.mark.parametrize("name", ["g1", "g2", "g3"])
def test_every_scale_plans_distinct_runs(name, scale):
    study = Study(*read_study_file(name), scale)
    for dataset in study.data:
        grid = study.expand(dataset)
        assert len(plan_runs(study, Description(dataset, "", 17_000, 8, 100), grid)) == len(grid) > 1


def test_the_split_is_disjoint_and_text_columns_are_encoded():
    dataset = dataset_of("t", table().assign(b=["left", "right"] * 60))
    rows = rows_of(dataset, GPSettings())
    assert sorted([*rows.train[1], *rows.test[1]]) == sorted(dataset.target)
    assert rows.train[0].shape == (80, 3)
    assert (rows.train[0][:, 1:].sum(1) == 1).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"y": "text"}, "not a column of numbers"), ({"a": np.nan, "b": np.nan}, "has no inputs but")],
)
def test_bad_tables_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        GP().check_data(dataset_of("t", table().assign(**changes)))


@pytest.mark.parametrize(("rows", "message"), [(2, "too few rows"), (50_000, "at most 20,000 rows")])
def test_bad_sizes_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        GP().check_run(Description("t", "", rows, 2, 2), GPSettings(method="exact"))


def test_printed_bounds_round_outwards():
    assert [lower_text(0.1239), lower_text(-0.1231)] == ["0.123", "-0.124"]
    assert [upper_text(0.1231), upper_text(-0.1239)] == ["0.124", "-0.123"]
    assert float(lower_text(-1e40)) == -1e40


def test_the_manuals_recipe_makes_tables_that_studies_read(tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "reference" / "data.md").read_text()
    recipe = re.search(r"## Getting the regression sets.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    for name in read_study_file("g2")[0].data:
        (folder := tmp_path / "uci_datasets" / "uci_datasets" / name).mkdir(parents=True)
        np.savetxt(folder / "data.csv.gz", table(), delimiter=",")
    monkeypatch.chdir(tmp_path)
    exec(recipe, {})
    made = [pd.read_parquet(path) for path in Path("data").glob("*.parquet")]
    assert len(made) == 6
    np.testing.assert_array_equal(made[0], table())
    assert dataset_of("pol", made[0]).target.name == "y"


def test_a_study_runs_through_the_commands(command, tmp_path):
    table().to_csv(tmp_path / "sine.csv", index=False)
    study = ["g2", "--out", tmp_path / "out"]
    options = ["--scale", "smoke", "--data", tmp_path / "sine.csv", "--set=method=exact", "--cluster=none"]
    assert "lies between" in command("study.grid", *study, *options).stdout
    runs = pd.read_csv(io.StringIO(command("study.report", *study, "--csv").stdout))
    assert runs[["method", "n_train", "status"]].to_numpy().tolist() == [["exact", 80, "finished"]]
    assert runs[["lml_lower", "lml_exact", "lml_upper"]].iloc[0].is_monotonic_increasing
    assert runs["rmse"][0] < 0.5
