"""Every family's CUDA path, from training to a bundle that the CPU serves."""

import pkgutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import boundlab
from boundlab.models.ensemble.learners import Problem
from boundlab.models.ensemble.learners.own import prepare
from boundlab.models.ensemble.members import LEARNERS, Recipe, try_recipe
from boundlab.models.pnn.objectives import Rows
from study.bundles.verify import verify
from study.fit.export import export
from tests.pretend_cuda import DeviceError, pretend_cuda

OWN = """
import torch
from torch import nn

class Recurrent(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.norm, self.last = nn.BatchNorm1d(inputs), nn.Linear(3, classes)
        self.cell = nn.LSTM(1, 3, batch_first=True)

    def forward(self, x):
        return self.last(self.cell(self.norm(x)[..., None])[0][:, -1])

def normed(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, classes))
"""
GP = {"family": "gp"}
SMALL_GP = {"max_iter": 3, "n_inducing": 8, "n_neighbours": 4, "max_rows": 60}
STUDIES = {
    "validation": ({"prior_validation": True, "posterior_validation": True, "lr": [0.001, 0.01]}, {}),
    "adam and mixup": ({"optimizer": "adam", "prior_objective": "mixup", "objective": "kl"}, {}),
    "learnt scales": ({"prior_objective": ["bbb", "quad"]}, {}),
    "directions": ({"architecture": "linear", "directions": 3, "optimizer": "adam", "batch_size": 50}, {}),
    "own network": ({"architecture": "own.py:normed", "lr": [0.001, 0.01]}, {}),
    "erm": ({"width": 8, "prior_epochs": 2}, {"family": "erm"}),
    **{
        method: (SMALL_GP | {"method": method}, GP)
        for method in ("exact", "sgpr", "cglb", "iterative", "neighbour")
    },
}


@pytest.fixture
def file(table, tmp_path, monkeypatch):
    monkeypatch.setattr("study.engine.scheduler._GPU_SECONDS", 0)  # or such small fits stay on the CPU
    (tmp_path / "own.py").write_text(OWN)
    table.dropna().to_csv(tmp_path / "t.csv", index=False)
    return str(tmp_path / "t.csv")


@pytest.mark.parametrize("name", STUDIES)
def test_a_run_on_the_gpu_says_so_and_its_bundle_verifies_and_predicts_on_the_cpu(
    name, run, file, table, tmp_path
):
    grid, keys = STUDIES[name]
    with pretend_cuda() as gpu:
        runs = run(grid, keys, data=file, target="a" if keys is GP else "label")
    assert set(runs["status"]) == {"finished"}, runs["failure"].iloc[0]
    assert set(runs["device"]) == {"cuda (Pretend)"}
    assert gpu.operations > 100
    export(runs["run_id"].iloc[0], tmp_path / "b", tmp_path / "runs")
    assert not verify(tmp_path / "b", file).failed
    assert len(boundlab.load(tmp_path / "b").predict(table.dropna()[:5])) == 5


def test_a_run_on_the_cpu_is_exported_verified_and_served_beside_a_gpu(run, file, table, tmp_path):
    runs = run(data=file)
    assert set(runs["device"]) == {"cpu"}
    with pretend_cuda():
        export(runs["run_id"].iloc[0], tmp_path / "b", tmp_path / "runs")
        assert not verify(tmp_path / "b", file).failed
        assert set(boundlab.load(tmp_path / "b").predict(table[:50])) == {"yes", "no"}


def test_a_recurrent_network_learns_on_the_gpu(run, file, cuda):
    grid = {"architecture": "own.py:Recurrent", "prior_epochs": 1, "draws": 1, "test_fraction": 0}
    assert (
        run(grid | {"train_fraction": 0.2, "lr": [0.001, 0.01]}, data=file)["status"].tolist()
        == ["finished"] * 2
    )


def test_halving_and_a_cnn_run_on_the_gpu(run, cuda):
    grid = {
        "architecture": "cnn4",
        "train_fraction": 0.05,
        "test_fraction": 0.01,
        "prior_epochs": 1,
        "epochs": 3,
    }
    runs = run(
        grid | {"lr": [0.001, 0.002, 0.003], "draws": 1, "test_passes": 1}, data="digits", search="halving"
    )
    assert sorted(runs["status"]) == ["finished", "pruned", "pruned"]


@pytest.mark.parametrize("kind", LEARNERS)
def test_each_of_certifys_learners_answers_from_the_gpu(kind, cuda):
    x, y = load_digits(n_class=2, return_X_y=True)
    rows = Rows(torch.tensor(x[:120] / 8 - 1, dtype=torch.float32), torch.tensor(y[:120]))
    schema = Problem(64, 2, (1, 8, 8), None, [0.0] * 64, [1.0] * 64)
    if kind == "gaussians":  # it reads only an encoder's features
        schema = replace(schema, origins=["encoder"] * 64)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.BatchNorm1d(64), torch.nn.Linear(64, 2))
    torch.nn.init.zeros_(module[-1].weight), torch.nn.init.zeros_(module[-1].bias)
    schema = replace(schema, linear=True, own=prepare(module, schema, rows.x[:8], 0))
    recipe = Recipe(kind, LEARNERS[kind].starts(schema)[0])
    tried = try_recipe(recipe, schema, rows, 0.2, 1, 0, "cuda")
    assert (tried.arrays["answers"].argmax(1) == y[:120]).mean() > 0.8


def regressed(device):
    x = np.random.default_rng(0).uniform(-3, 3, (60, 1))
    model = boundlab.GPRegressor(
        kernel="auto", device=device, max_iter=5, n_inducing=8, n_neighbours=4, method="neighbour"
    )
    model.fit(x, np.sin(2 * x[:, 0]) + x[:, 0] + np.random.default_rng(1).normal(0, 0.1, 60))
    return model.lml_tight_lower_, *model.predict(x[:5] + 0.1, return_std=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_chosen_kernel_and_its_tight_bracket_are_the_cpus(cuda):
    for ours, theirs in zip(regressed("cuda"), regressed("cpu"), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0.02, atol=0.01)


def with_the_cpu(function):
    return lambda *arguments: function(*arguments[:-1], torch.device("cpu"))


def moved_to(device):
    return lambda function: lambda *arguments, **options: function(*arguments, **options).to(device)


MISTAKES = {
    "training": ("boundlab.models.pnn.stacks._padded", moved_to("cpu")),
    "noise": ("study.families.pnn.stages.generator", with_the_cpu),
    "certifying": ("boundlab.models.pnn.sampling.generator", with_the_cpu),
    "gp": ("boundlab.models.gp.prior.torch.eye", moved_to("cpu")),
    "export": ("study.families.pnn.export.gaussian_of", lambda function: lambda out: function(out, "cuda")),
    "predict": ("boundlab.models.stochastic.predictor.Predictor.features", moved_to("cuda")),
}


@pytest.mark.parametrize("where", MISTAKES)
def test_a_planted_mistake_is_caught(where, run, file, table, tmp_path, monkeypatch):
    def plant(*places):
        if where in places:
            name, mistake = MISTAKES[where]
            monkeypatch.setattr(name, mistake(pkgutil.resolve_name(name)))

    with pretend_cuda(), pytest.raises(DeviceError):
        plant("training", "noise", "certifying", "gp")
        runs = run(SMALL_GP, GP, data=file, target="a") if where == "gp" else run(data=file)
        plant("export")
        export(runs["run_id"].iloc[0], tmp_path / "b", tmp_path / "runs")
        plant("predict")
        boundlab.load(tmp_path / "b").predict(table[:5])


def test_the_gpu_benchmark_runs_with_none_of_the_platforms_packages():
    absent = ["ray", "mlflow", "pydantic", "optuna", "openml", "streamlit", "yaml", "rich", "safetensors"]
    script = f"""
import runpy, sys
from tests.pretend_cuda import pretend_cuda
sys.modules.update(dict.fromkeys({absent}))
with pretend_cuda():
    runpy.run_module("benchmarks", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", script, "gpu", "--quick"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| agree |") == done.stdout.count("Kv and its gradient") == 2
