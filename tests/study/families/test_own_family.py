"""A family that is defined wholly in this file runs, resumes, reports and shows in the dashboard."""

import json
import shutil
from pathlib import Path

import pytest

from study.families import Family, Metric, Output, Settings, Stage


class ThresholdSettings(Settings):
    column: str = "a"
    threshold: float = 0.0


def score(dataset, jobs, device):
    truth = dataset.target == "yes"
    said = (dataset.inputs[job.settings.column] > job.settings.threshold for job in jobs)
    return [Output({"hits": (guess == truth).mean()}) for guess in said]


class Threshold(Family):
    settings = ThresholdSettings
    stages = (Stage("score", 1, lambda settings: ("column", "threshold"), score),)
    metrics = (Metric("hits", "Share of hits", "ranks", higher=True, bound="lower", places=2),)


def test_it_runs_resumes_reports_and_shows(command, table, serve, tmp_path):
    from playwright.sync_api import expect

    table.to_csv(tmp_path / "t.csv", index=False)
    shutil.copy(__file__, tmp_path / "toy.py")
    grid = {"column": ["a", "c"], "threshold": [-1, 0, 1]}
    (tmp_path / "toy.yaml").write_text(
        json.dumps({"family": "toy.py:Threshold", "data": ["t.csv"], "grid": grid})
    )
    best = f"0.{((table['a'] > 0) == (table['label'] == 'yes')).sum() * 100 // len(table)}"

    printed = command("study", "grid", "toy.yaml", "--cluster=none", cwd=tmp_path).stdout
    assert "6 runs finished" in printed and "column=a threshold=0.0" in printed
    assert f"Share of hits: {best}." in printed
    assert "Nothing was left to compute" in command("study.grid", "toy.yaml", cwd=tmp_path).stdout

    (tmp_path / "toy.py").write_text("raise SystemExit('readers must not run this')")
    rows = [line for line in command("study.report", "toy", cwd=tmp_path).stdout.splitlines() if "|" in line]
    assert "Share of hits" in rows[0] and rows[2].startswith(f"| t | {best} |")
    with serve(tmp_path / "runs") as page:
        page.goto("/")
        expect(page.get_by_role("cell", name=best, exact=True)).to_be_visible()
        page.get_by_role("link", name="Explore").click()
        expect(page.get_by_text("6 runs, best first")).to_be_visible()
        page.goto("/run?study=toy")
        expect(page.get_by_test_id("stMetric").filter(has_text="Share of hits")).to_contain_text(best)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def Toy(): pass", "must be a subclass"),
        ("from study.families import Family\nclass Toy(Family): pass", "needs stages"),
        ("x = 1\nclass Toy(Famly): pass", "toy.py, line 2: NameError"),
        ("class Toy(:", "toy.py, line 1"),
        ("class Toys: pass", "Did you mean 'Toys'?"),
    ],
)
def test_a_bad_family_is_refused_with_its_line(source, message, refused, tmp_path):
    (tmp_path / "toy.py").write_text(source)
    (tmp_path / "toy.yaml").write_text("family: toy.py:Toy")
    assert message in refused("grid toy.yaml")


def test_a_name_that_a_server_would_refuse_fails_the_run_on_any_store(run, tmp_path):
    (tmp_path / "toy.py").write_text(Path(__file__).read_text().replace('{"hits"', '{"hits@1": 0, "hits"'))
    assert "cannot log the name 'hits@1'" in run(file={"family": "toy.py:Threshold"})["failure"].item()
