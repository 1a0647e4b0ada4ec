"""`study.run`, as a notebook calls it."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import study
from study.results import load_results

SCRIPT = """
import os, sys, pandas as pd, study
from study.cluster import connect
frame, home = pd.read_csv("t.csv"), os.environ["HOME"]
grid = {"width": 8, "prior_epochs": 3, "epochs": 3, "draws": 500, "lr": (0.001, 0.01, 0.1)}
grid |= {"architecture": ["fcn", "net.py:build"]}
runs = [
    study.run({"grid": grid}, data=frame, target="label", search="halving", out=f"r{number}", cluster=cluster)
    for number, cluster in enumerate(["local", "none"])
]
with connect(None):
    runs.append(study.run({"grid": grid}, data=frame, target="label", search="halving", out="own"))
    assert sys.modules["ray"].is_initialized() and os.environ["HOME"] == home  # where MLflow finds a login
columns = ["status", "architecture", "lr", "kl", "certificate"]
assert runs[0]["certificate"].count() == 2 and os.environ["HOME"] == home
assert runs[0][columns].equals(runs[1][columns]) and runs[0][columns].equals(runs[2][columns])
"""
NET = """
from torch import nn
def build(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, classes))
"""


@pytest.mark.slow
def test_it_works_twice_in_one_process_and_ray_changes_no_result(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "net.py").write_text(NET)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Best run on table-") == 3 and not done.stdout


def test_the_command_and_python_give_the_same_runs(command, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    Path("mine.yaml").write_text(
        "grid: {width: 8, prior_epochs: 2, epochs: 1, draws: 200, lr: {low: 0.001, high: 0.1}}"
    )
    line = "mine.yaml --data t.csv --drop c --set momentum=0.5,0.9 --seeds 2 --trials 2 --cluster none"
    assert "mine: 4 runs finished" in command("study.grid", *line.split(), cwd=tmp_path).stdout
    options = {"drop": ["c"], "set": {"momentum": [0.5, 0.9]}, "seeds": 2, "trials": 2, "cluster": "none"}
    called, typed = (
        study.run("mine.yaml", data="t.csv", out="called", **options),
        load_results("mine", Path("runs")),
    )
    same = called.columns.drop(["run_id", "seconds"])
    pd.testing.assert_frame_equal(called[same], typed.runs[same], check_exact=True)
    assert typed.at("paper") == ""  # its file has no scales
