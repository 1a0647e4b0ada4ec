"""A study on rows that may not be independent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import study
from boundlab.models.bundle import Bundle
from boundlab.models.results import Result
from study.bundles.verify import verify
from study.config.study_file import built_in_studies, read_study_file
from study.fit.export import export


def doubtful(table, sign):
    source = np.random.default_rng(0)
    if sign == "copy another":
        return pd.concat([table[:100]] * 4).sample(frac=1, random_state=0)
    if sign == "'mrn' has 40 values":
        person = source.permutation(400) // 10
        table = table.assign(label=source.choice(["yes", "no"], 40)[person])
        return table.assign(mrn=[f"p{number}" for number in person])[["mrn", *table]]
    return table.assign(day=pd.date_range("2020-01-01", periods=400))[["day", *table]]


@pytest.mark.parametrize("sign", ["copy another", "'mrn' has 40 values", "'day'"])
@pytest.mark.parametrize("family", ["pnn", "gp"])
def test_it_stops_before_it_starts_and_names_the_cause_and_the_setting(sign, family, run, table):
    rows = doubtful(table, sign)
    rows["label"] = (rows["label"] == "yes").astype(int)
    with pytest.raises(ValueError, match=f"{sign}.*`independent: true`.*independent=True"):
        run(file={"family": family}, data=rows)
    assert not Path("runs/mlflow.db").exists()


def test_whoever_vouches_is_named_in_the_sentence_the_run_and_the_bundle(run, table, capsys):
    doubtful(table, "copy another").to_csv("t.csv", index=False)
    [row] = run(data="t.csv", independent=True).itertuples()
    assert "as the user vouches, then with probability at least 96.5%" in capsys.readouterr().err
    assert "vouches that the rows are independent, though 300 of the 400" in row.warnings
    export(row.run_id, Path("b"), Path("runs"))
    summary = Bundle.read(Path("b")).summary
    assert summary["sampling"]["source"] == "user" and row.warnings.splitlines()[0] in summary["warnings"]
    assert summary["certificate"] == row.certificate and not verify(Path("b"), "t.csv").failed
    assert "as the user vouches, then with probability" in Result.of(Bundle.read(Path("b"))).promise
    assert run(file={"independent": True}, data="t.csv")["run_id"].tolist() == [row.run_id]


def test_the_papers_studies_vouch_for_the_papers_data_alone(table, tmp_path):
    for name in built_in_studies():
        file, _ = read_study_file(name)
        assert set(file.data) <= set(file.independent)
    doubtful(table, "copy another").to_parquet(tmp_path / "spambase.parquet")
    for data in ("spambase", tmp_path / "spambase.parquet"):  # neither is the table of that name
        with pytest.raises(ValueError, match="do not look independent"):
            study.run("e1", scale="smoke", data=data, data_dir=tmp_path, out=tmp_path / "runs")


def test_a_list_vouches_for_the_data_sets_that_it_names(run, table):
    for name in ("named", "other"):
        doubtful(table, "copy another").to_parquet(f"{name}.parquet")
    assert "vouches" in run(file={"independent": ["named"]}, data="named", data_dir=".")["warnings"].item()
    with pytest.raises(ValueError, match="other do not look independent"):
        run(file={"independent": ["named"]}, data="other", data_dir=".")


def test_an_error_names_pythons_argument(run):
    with pytest.raises(ValueError, match=r"^trials= ?0 is out of range"):
        run(trials=0)
