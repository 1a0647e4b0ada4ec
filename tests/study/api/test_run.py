"""`study.run`, as a notebook calls it."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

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


def test_it_works_twice_in_one_process_and_ray_changes_no_result(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "net.py").write_text(NET)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Best run on table-") == 3 and not done.stdout
