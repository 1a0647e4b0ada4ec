import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import study
from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from study.bundles.predicting import predict
from study.bundles.verify import verify
from study.fit.export import export
from study.results import load_runs
from study.storage.output_dir import reserve

OWN = """
from torch import nn

def net(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 4), nn.ReLU(), nn.Linear(4, classes))
"""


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


def test_lost_stages_are_fetched_or_computed_again_and_checked(run, table, tmp_path, capsys):
    table.to_csv(file := tmp_path / "t.csv", index=False)
    (tmp_path / "mine.py").write_text(OWN)
    (tmp_path / "s.yaml").write_text(
        "{data: [t.csv], grid: {architecture: 'mine.py:net', prior_epochs: 3, epochs: 1, draws: 500,"
        " lr: [0.001, 0.003, 0.01, 0.03]}}"
    )
    best, *_, worst = study.run("s.yaml", cluster="none").sort_values("certificate")["run_id"]

    def weights(run_id, name):
        export(run_id, tmp_path / name, tmp_path / "runs")
        return json.loads((tmp_path / name / "bundle.json").read_text())["sha256"]["posterior.safetensors"]

    before = weights(best, "a"), weights(worst, "b")
    shutil.rmtree(stages := tmp_path / "runs" / "stages")
    assert weights(best, "c") == before[0] and "computed again" not in capsys.readouterr().err
    for path in stages.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:100])
    assert weights(worst, "d") == before[1] and not verify(tmp_path / "d", str(file)).failed

    shutil.rmtree(stages)
    (tmp_path / "mine.py").write_text(OWN.replace("ReLU", "Tanh"))
    with pytest.raises(InputError, match="does not come out as it was recorded: its"):
        weights(worst, "e")
    assert not stages.exists()


def test_a_second_command_on_one_bundle_stops_and_names_the_first(command, tmp_path):
    with reserve(tmp_path / "b"):
        for words in (["study.certify", "digits"], ["study.export", "x"]):
            said = command(*words, "--out", "b", cwd=tmp_path, status=2).stderr
            assert f"another command is writing to b: process {os.getpid()} on" in said
    assert "has no run" in command("study.export", "x", "--out", "b", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [("print(1)", "cannot write all of the output: No space"), ("bytes(2**60)", "out of memory")],
)
def test_a_full_disk_or_memory_is_a_message(line, message):
    code = f"from study.cli.command import run_command; run_command(lambda: {line})"
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-c", code], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1
