import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from boundlab.models.bundle import Bundle
from study.bundles.predicting import predict
from study.bundles.verify import verify
from study.errors import InputError
from study.fit.export import export
from study.results import load_runs


def test_a_run_keeps_its_paid_certificate_and_predicts_as_it_scored(command, first_study, table, tmp_path):
    runs, file = load_runs("mine", first_study.out), first_study.folder / "=t.csv"
    run = (
        runs.sort_values("certificate").dropna(subset="certificate").iloc[-1]
    )  # the worst: it has no artifacts
    command("study.export", run["run_id"], "--out", tmp_path / "b", "--runs", first_study.out)
    summary = json.loads((tmp_path / "b" / "certificate.json").read_text())
    for column in ("certificate", "certificate_single", "priors_tried", "test_error", "holdout_bound", "kl"):
        assert summary[column] == pytest.approx(run[column], abs=1e-12)
    assert summary["priors_tried"] > 1 and not verify(tmp_path / "b", str(file)).failed
    bundle = Bundle.read(tmp_path / "b")
    said = pd.concat(predict(bundle, file, 0))["prediction"].to_numpy()
    assert (said != table["label"].to_numpy()).mean() == pytest.approx(run["empirical_error"], abs=0.05)

    failed = runs.loc[runs["status"] == "failed", "run_id"].iloc[0]
    for run_id, complaint in [(failed, "did not finish"), ("x' OR '1'='1", "has no run")]:
        with pytest.raises(InputError, match=complaint):
            export(run_id, tmp_path / "c", first_study.out)
    table[1:].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match="not the table"):
        export(run["run_id"], tmp_path / "c", first_study.out, str(tmp_path / "other.csv"))


def test_a_run_of_the_first_release_is_exported(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "storage" / "formats" / "format-1.tar.gz") as file:
        file.extractall(tmp_path, filter="data")
    run = load_runs("old", tmp_path / "runs").sort_values("certificate").iloc[0]
    export(run["run_id"], tmp_path / "b", tmp_path / "runs")
    assert Bundle.read(tmp_path / "b")["certificate.json"]["certificate"] == run["certificate"]
    assert not verify(tmp_path / "b", "digits").failed
