"""A command's log, written without MLflow and read back with it."""

import subprocess
import sys

import pandas as pd
import pytest
from mlflow import MlflowClient

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from study.tracking.client import Tracker, tracking_uri
from study.tracking.records import logged_of, result_of

HEAVY = {"matplotlib", "mlflow", "ray", "sklearn", "sqlalchemy", "torch"}


def test_an_audit_imports_nothing_heavy_and_mlflow_shows_its_runs(tmp_path):
    Tracker(tmp_path / "other")  # a user's first command fills the cache
    table = pd.DataFrame({"said": ["a", "b", "b"] * 20, "label": ["a", "b", "a"] * 20})
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    for out in ("first", "second"):  # into a new store, and into one that is there
        words = f"-X importtime -m study audit t.csv --target label --prediction said --out {out}"
        done = subprocess.run([sys.executable, *words.split()], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "pandas" in imported and not imported & HEAVY
    client = MlflowClient(tracking_uri(tmp_path / "runs"))
    experiment = client.get_experiment_by_name("audit-t")
    runs = client.search_runs([experiment.experiment_id], "metrics.certificate > 0.33")
    summaries = [Bundle.read(tmp_path / out).summary for out in ("second", "first")]
    assert [run.info.run_id for run in runs] == [summary["run_id"] for summary in summaries]
    assert runs[0].info.status == "FINISHED" and runs[0].data.params["kind"] == "audit"
    assert result_of(logged_of(runs[0]))["summary"]["claims"] == summaries[0]["claims"]
    (point,) = client.get_metric_history(runs[0].info.run_id, "certificate")
    assert point.value == summaries[0]["certificate"]
    client.log_text(runs[0].info.run_id, "seen", "note.txt")
    assert len([*(tmp_path / "runs" / "artifacts" / "audit-t").rglob("note.txt")]) == 1


@pytest.mark.parametrize("named", [False, True])
def test_experiments_are_as_mlflow_makes_and_deletes_them(named, tmp_path, monkeypatch):
    Tracker(tmp_path)
    client = MlflowClient(uri := tracking_uri(tmp_path))
    if named:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    tracker, theirs = Tracker(tmp_path), client.create_experiment("theirs")
    first, again = (tracker.open_study("ours", {"planned": {}, "title": title}) for title in "ab")
    assert first.id == again.id != theirs and tracker.studies() == [again]
    assert client.get_experiment(first.id).tags["mlflow.experimentKind"] == "custom_model_development"
    assert client.create_experiment("later") not in (first.id, theirs)
    client.delete_experiment(first.id)
    assert tracker.studies() == []
    with pytest.raises(InputError, match="was deleted"):
        tracker.open_study("ours", {})
    client.restore_experiment(first.id)
    assert tracker.studies() == [again]


def test_an_empty_file_becomes_a_store(tmp_path):
    (tmp_path / "mlflow.db").touch()
    study = Tracker(tmp_path).open_study("s", {})
    assert MlflowClient(tracking_uri(tmp_path)).get_experiment(study.id).name == "s"
