"""Output folders that earlier releases wrote. Add an archive for each new version, and never change one."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

from study import run
from study.bundles.verify import verify
from study.fit.export import export
from study.results import load_results, load_runs


def unpack(name, folder):
    with tarfile.open(Path(__file__).with_name("formats") / f"{name}.tar.gz") as file:
        file.extractall(folder, filter="data")
    return folder


def assert_as_stored(study, expected, folder, ignored=()):
    expected = pd.read_csv(folder / expected, dtype={"width": float, "depth": float}).drop(
        columns=["failure", *ignored]
    )
    if "architecture" in expected:  # an own network has none of these, whatever was recorded
        expected.loc[expected["architecture"].str.contains(":"), ["width", "depth", "dropout"]] = float("nan")
    pd.testing.assert_frame_equal(
        load_runs(study, folder / "runs")[expected.columns].fillna(float("nan")), expected, check_dtype=False
    )


@pytest.fixture
def families(tmp_path):
    return unpack("format-1-families", tmp_path)


def test_a_released_folder_opens_whole_and_resumes(command, tmp_path):
    unpack("format-1", tmp_path)
    for ignored in ([], ["run_id"]):
        assert "Nothing was left to compute" in command("study.grid", "old.yaml", cwd=tmp_path).stdout
        assert_as_stored("old", "expected.csv", tmp_path, ignored)
        (tmp_path / "runs" / "mlflow.db").unlink()  # the stages alone must give the same runs again


def test_every_familys_runs_open_unchanged_and_are_exported(families):
    for study in ("pnn", "erm", "gp", "heir", "numbered", "certify-t"):
        assert_as_stored(study, f"{study}.expected.csv", families)
    for study, table in {"pnn": "t", "erm": "t", "gp": "t", "numbered": "numbered"}.items():
        file = str(families / f"{table}.csv")
        export(load_runs(study, families / "runs")["run_id"][0], families / study, families / "runs", file)
        assert not (findings := verify(families / study, file)).failed
    assert "learnt from the row numbers in 'S.No'" in " ".join(findings.warnings)


def test_only_what_was_wrong_is_computed_again_and_what_underpaid_is_restated(families, command):
    assert load_runs("gp", families / "runs")["warnings"].str.contains("may be wrong").all()
    (families / "all.yaml").write_text(
        (families / "pnn.yaml").read_text().replace("{", "{name: pnn, companions: [heir.yaml, gp.yaml], ", 1)
    )
    printed = command("study.grid", "all.yaml", "--cluster=none", cwd=families).stdout
    assert printed.count("Nothing was left to compute") == 3 and "Stages computed: 2 fit" in printed
    for study in ("pnn", "erm"):
        assert_as_stored(study, f"{study}.expected.csv", families)
    heir, before = load_runs("heir", families / "runs"), pd.read_csv(families / "heir.expected.csv")
    assert (before["priors_tried"].item(), heir["priors_tried"].item()) == (1, 3)
    assert heir["certificate"].item() > before["certificate"].item()
    gp = load_results("gp", families / "runs")
    old = gp.runs[gp.runs["status"] == "superseded"]
    assert set(old["run_id"]) == set(pd.read_csv(families / "gp.expected.csv")["run_id"])
    assert gp.finished("paper")["warnings"].tolist() == ["", ""] and not gp.gaps("paper")


def test_a_table_with_row_numbers_has_new_stages(families, planned):
    [run] = planned(families / "numbered.yaml")[2]
    [stored] = load_results("numbered", families / "runs").logged.values()
    assert run.data.fingerprint == stored.tags["fingerprint"] and run.keys[0] not in stored.tags["stages"]


def test_each_family_and_a_users_network_resume_with_nothing_computed_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(unpack("format-1-own-code", tmp_path))
    run("nets.yaml", cluster="none")
    assert capsys.readouterr().err.count("Nothing was left to compute") == 3
    for study in ("nets", "plain", "curve"):
        assert_as_stored(study, f"{study}.expected.csv", tmp_path, ["warnings"])
    runs = run("nets.yaml", cluster="none", set={"epochs": 2})
    assert "Stages computed: 2 posterior, 2 certify" in capsys.readouterr().err
    for run_id in runs.query("architecture != 'fcn'")["run_id"]:
        export(run_id, tmp_path / run_id, tmp_path / "runs", "t.csv")
        assert not verify(tmp_path / run_id, "t.csv").failed
