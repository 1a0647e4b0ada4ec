"""The user's network, objective, kernel and metrics in a study."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from boundlab import load
from boundlab.models.bundle import Bundle
from study.bundles.predicting import predict
from study.bundles.verify import verify
from study.code.reference import Code
from study.fit.export import best_run, export
from study.reports import seeds
from study.reports.render.folder import build_parts
from study.results import load_results

CODE = """
import gpytorch
import torch
from torch import nn

from helper import WIDTH


class Chain(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.first, self.last = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, classes)

    def forward(self, x):
        return self.last(torch.relu(self.first(x)))


class Awkward(Chain):
    def __init__(self, inputs, classes):
        super().__init__(inputs, classes)
        self.norms = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Dropout(0.1), nn.LayerNorm(WIDTH))
        self.table, self.frozen = nn.Embedding(2, WIDTH), nn.Linear(WIDTH, WIDTH).requires_grad_(False)
        self.tied, self.twin = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.twin.weight = self.tied.weight

    def forward(self, x):
        hidden = self.norms(self.first(x)) + self.table((x[:, 0] > 0).long())
        return self.last(hidden + self.frozen(self.twin(self.tied(hidden).tanh())))


class Branching(Chain):
    def forward(self, x):
        return super().forward(x if x.abs().sum() > 0 else -x)


def narrow(inputs, classes):
    return nn.Linear(3, classes)


def five(inputs, classes):
    return nn.Linear(inputs, 5)


def gentle(loss, kl, n, delta):
    return loss + 0.1 * kl / n


def tempered(loss, kl, n, delta, beta=1.0):
    return loss + beta * kl / n


def sized(inputs, classes, width=16, *, act="Tanh"):
    return nn.Sequential(nn.Linear(inputs, width), getattr(nn, act)(), nn.Linear(width, classes))


def smooth(inputs, nu):
    return gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(nu))


def rival(run):
    return {"my_bound": [float("inf"), 0.123401][run["seed"]], "twice": 2 * run["objective.beta"]}


def fussy(loss, kl, n, delta):
    if n != 1000:
        raise RuntimeError("not today")
    return loss


def two(loss, kl):
    return loss


def gap(run):
    return {"gap": run["certificate"] - run["test_error"]}


def forged(run):
    return {"certificate": 0.0}


def trend(inputs):
    kernels = gpytorch.kernels
    return kernels.ScaleKernel(kernels.RQKernel(ard_num_dims=inputs)) + kernels.LinearKernel(active_dims=[0])
"""


@pytest.fixture(autouse=True)
def code(tmp_path):
    (tmp_path / "helper.py").write_text("WIDTH = 8")
    (tmp_path / "mine.py").write_text(CODE)
    return tmp_path / "mine.py"


def line_of(text):
    return f"mine.py, line {CODE[: CODE.index(text)].count(chr(10)) + 1}"


def test_a_key_follows_what_the_name_depends_on_and_nothing_else(code):
    def keys():
        return [Code.read(f"mine.py:{name}", code.parent).key for name in ("Awkward", "gentle")]

    network, objective = keys()
    code.write_text("# a remark\n" + CODE.replace("0.1 * kl", "0.2 * kl"))
    assert keys()[0] == network and keys()[1] != objective
    code.write_text(CODE.replace("torch.relu", "torch.tanh"))
    assert keys()[0] != network and keys()[1] == objective
    code.write_text(CODE)
    (code.parent / "helper.py").write_text("WIDTH = 9")
    assert keys()[0] != network and keys()[1] == objective


def test_a_package_beside_the_study_travels_with_its_relative_imports(tmp_path):
    (package := tmp_path / "mylab").mkdir()
    (package / "sizes.py").write_text("WIDTH = 3")
    (package / "nets.py").write_text("from . import sizes\ndef width(): return sizes.WIDTH")
    code = Code.read("mylab.nets:width", tmp_path)
    shutil.rmtree(package)
    assert code.load()() == 3


def test_an_edit_recomputes_what_it_changes_and_a_new_network_raises_the_price(run, code, capsys):
    grid, file = {"architecture": "mine.py:Chain", "objective": "mine.py:gentle"}, {"metrics": "mine.py:gap"}

    def edited(old, new):
        code.write_text(code.read_text().replace(old, new))
        return run(grid, file), capsys.readouterr().err

    runs, printed = edited("", "")
    assert "takes the stacked path, as a dense chain" in printed
    assert runs["gap"].item() == pytest.approx(runs["certificate"].item() - runs["test_error"].item())
    runs, printed = edited('"gap": run["certificate"] - ', '"less": -')
    assert "Nothing was left" in printed and runs["less"].item() == -runs["test_error"].item()
    assert runs["gap"].isna().all()
    runs, printed = edited("0.1 * kl", "0.2 * kl")
    assert "computed: 1 posterior, 1 certify" in printed and set(runs["priors_tried"]) == {1}
    runs, printed = edited("torch.relu", "torch.tanh")
    assert "computed: 1 prior, 1 posterior" in printed and set(runs["priors_tried"]) == {2}
    assert runs["code"].nunique() == 3


@pytest.mark.parametrize("name", ["Chain", "Awkward"])
def test_a_bundle_needs_none_of_the_code_and_its_kl_covers_each_random_weight_once(name, run, code, table):
    runs = run({"architecture": f"mine.py:{name}", "lr": [0.01, 0.1]}, data={"t": table})
    extra = 4 * 8 + 2 * 8 + (64 + 8 + 8) if name == "Awkward" else 0
    assert set(runs["parameters"]) == {(6 + 1) * 8 + (8 + 1) * 2 + extra}
    code.unlink()
    export(best_run("study", Path("runs")), Path("bundle"), Path("runs"))
    table.to_csv("t.csv", index=False)
    findings, bundle = verify(Path("bundle"), "t.csv"), Bundle.read(Path("bundle"))
    assert not findings.failed and bundle["certificate.json"]["certificate"] == runs["certificate"].min()
    said = pd.concat(predict(bundle, Path("t.csv"), 0))["prediction"]
    assert np.mean(said.to_numpy() != table["label"]) < 0.2


def test_a_run_is_the_same_alone_as_in_a_stack(run):
    grid = {"architecture": "mine.py:Awkward"}
    stacked = run(grid | {"prior_lr": [0.02, 0.05], "lr": [0.01, 0.1]}).query(
        "prior_lr == 0.05 and lr == 0.1"
    )
    assert run(grid | {"lr": 0.1}, out="alone")["kl"].item() == stacked["kl"].item()


def test_a_network_that_branches_takes_the_plain_path_and_cannot_be_exported(run, capsys):
    runs = run({"architecture": "mine.py:Branching", "test_passes": 1, "draws": 1})
    assert runs["status"].item() == "finished" and "takes the plain path" in capsys.readouterr().err
    with pytest.raises(ValueError, match="cannot be stored without its code"):
        export(runs["run_id"].item(), Path("bundle"), Path("runs"))


def test_an_exception_fails_its_run_with_the_traceback_and_the_others_go_on(run):
    names = ["mine.py:fussy", "quad", "classic", "lambda", "kl", "bbb"]
    runs = run({"objective": names}).set_index("objective")
    failed = runs.loc["mine.py:fussy"]
    assert line_of('raise RuntimeError("not') in failed["failure"] and "in fussy" in failed["traceback"]
    assert runs["kl"].nunique() == runs["certificate"].count() == 5
    forged = run(file={"metrics": "mine.py:forged"}, out="forged")
    assert "a column of Boundlab's" in forged["warnings"].item() and forged["certificate"].item() > 0


def test_own_arguments_are_keyed_paid_for_and_exported(run, capsys):
    own = {"use": "mine.py:tempered", "beta": [0.1, 100]}
    grid = {
        "architecture": {"use": "mine.py:sized", "width": [3, 5], "act": "ReLU"},
        "objective": ["quad", own],
    }
    runs = run(grid | {"lr": 0.05})
    assert "width has no effect" in capsys.readouterr().err and runs["width"].isna().all()
    assert runs["parameters"].equals(9.0 * runs["architecture.width"] + 2)
    assert runs["kl"].nunique() == 6 and {*runs["priors_tried"]} == {2} and {*runs["runs_tried"]} == {6}
    assert runs["objective.beta"].isna().equals(runs["objective"] == "quad")
    assert len(run(grid | {"lr": 0.05}, set={"objective.beta": ["1e2", "7"]})) == 8
    best = runs[runs["objective.beta"] == 100].iloc[0]
    export(best["run_id"], Path("bundle"), Path("runs"))
    stored = Bundle.read(Path("bundle"))["certificate.json"]
    assert (stored["objective.beta"], stored["width"]) == (100, None)

    ranged = {"architecture": {"use": "mine.py:sized", "width": {"low": 2, "high": 40}}}
    drawn = run(ranged, trials=3, out="drawn")
    assert drawn["parameters"].equals(9.0 * drawn["architecture.width"] + 2) and {*drawn["priors_tried"]} == {
        3
    }


def test_a_table_has_the_mean_over_seeds_and_an_own_bound_costs_only_its_cell(run, refused):
    grid = {"objective": ["quad", {"use": "mine.py:tempered", "beta": [0.1, 2]}], "lr": [0.001, 0.01]}
    runs = run(grid, {"metrics": "mine.py:rival"}, seeds=2)
    assert runs["certificate"].count() == 12 and runs["twice"].equals(2 * runs["objective.beta"])
    assert runs["warnings"].str.contains("KeyError").equals(runs["objective"] == "quad")
    assert {*runs["my_bound"].dropna()} == {np.inf, 0.123401}
    results = load_results("study", Path("runs"))
    cells = seeds.table(results, runs, ["objective"], show=["certificate"], numbers=True).cells
    means = runs.groupby(["objective", "objective.beta", "lr"], dropna=False)["certificate"].agg(
        ["mean", "std"]
    )
    best = means.sort_values("mean").groupby("objective").head(1).sort_index()
    assert cells[["certificate_mean", "certificate_std"]].to_numpy() == pytest.approx(best.to_numpy())
    wide = seeds.table(results, runs[runs["seed"] == 1], ["objective.beta"], ["lr"], ["my_bound"]).cells
    assert wide.to_numpy().tolist() == [["0.1", "0.1235", "0.1235"], ["2", "0.1235", "0.1235"], [""] * 3]
    parts = {part.name: part for part in build_parts(results, "paper")}
    assert "My bound" in parts["seeds"].cells and "my_bound" in parts["best"].cells
    assert "seed" not in [*parts["importance"].cells["setting"]]
    assert "Did you mean 'lr'" in refused("report study --rows lrr")


def test_functions_and_classes_that_no_file_can_import_are_written_out(run):
    hidden = 3

    class Small(torch.nn.Module):
        def __init__(self, inputs, classes):
            super().__init__()
            self.layers = torch.nn.Sequential(
                torch.nn.Linear(inputs, hidden), torch.nn.Linear(hidden, classes)
            )

        def forward(self, x):
            return self.layers(x)

    def weighted(loss, kl, n, delta, beta):
        return loss + np.sqrt(beta) * kl / n

    grid = {"architecture": Small, "objective": {"use": weighted, "beta": [1, 4]}}
    assert run(grid)["parameters"].tolist() == [29, 29] == run(grid)["parameters"].tolist()
    hidden = 4
    assert {*run(grid)["parameters"]} == {29, 38}


def test_kernels_by_name_and_of_ones_own_are_exported(run, table):
    numbers = table.drop(columns="label")[:120].assign(y=lambda t: t["a"] + np.sin(t["b"]))
    grid = {"kernel": ["matern12", "matern52", "rbf", "mine.py:trend"], "method": "exact", "max_iter": 5}
    grid["kernel"].append({"use": "mine.py:smooth", "nu": [0.5, 2.5]})
    runs = run(grid, {"family": "gp"}, data=numbers)
    assert runs["lml_exact"].nunique() == 6 and runs["warnings"].str.contains("not proved").all()
    for row in runs.itertuples():
        export(row.run_id, Path(row.run_id), Path("runs"))
        assert not verify(Path(row.run_id)).failed
        assert Bundle.read(Path(row.run_id))["fit.json"]["rmse"] == pytest.approx(row.rmse)


@pytest.mark.parametrize(
    ("grid", "file", "message"),
    [
        ({"architecture": "yours.py:Chain"}, {}, "cannot read .*yours.py"),
        ({"architecture": "mine.py"}, {}, "is incomplete"),
        ({"architecture": "mine.py:Chian"}, {}, "Did you mean 'Chain'"),
        ({"architecture": "nowhere.nets:Chain"}, {}, "no module 'nowhere.nets'"),
        (
            {"architecture": "mine.py:narrow"},
            {},
            f"6 inputs and 2 classes.*{line_of('def narrow')}.*fails on rows",
        ),
        ({"architecture": "mine.py:five"}, {}, "not one logit for each of the 2 classes"),
        ({"objective": "mine.py:two"}, {}, f"{line_of('def two')}: TypeError"),
        ({"objective": {"use": "mine.py:tempered", "bta": 1}}, {}, "Did you mean 'beta'"),
        ({"objective": {"use": "quad", "beta": 1}}, {}, "takes no arguments"),
        ({"objective.beta": 1}, {}, "no objective of this study takes 'beta'"),
        ({"architecture": "mine.py:sized", "width": [8, 64]}, {}, "width does not reach mine.py:sized"),
        ({"objective": lambda loss, kl, n, delta: loss}, {}, "source of <lambda> cannot be read"),
        ({"objective": "quadd"}, {}, "Did you mean 'quad'"),
        ({}, {"metrics": "mine.py:two"}, f"does not work as f.run.*{line_of('def two')}"),
        ({"kernel": "mine.py:gap"}, {"family": "gp"}, "gives no kernel"),
    ],
)
def test_bad_code_is_refused_before_anything_runs(grid, file, message, run):
    with pytest.raises(ValueError, match=message):
        run(grid, file, target="a" if "kernel" in grid else None)
    assert not Path("runs/mlflow.db").exists()


BACKBONE = """
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.backbone, self.head = HELD(torch.load("backbone.pt")), nn.Linear(1, classes)

    def forward(self, x):
        return self.head((x @ self.backbone).tanh())
"""


@pytest.mark.parametrize("held", ["(lambda w: nn.Parameter(w, False))", "nn.Buffer", "torch.clone"])
def test_later_stages_and_the_bundle_keep_the_backbone_that_the_prior_had(held, run, table):
    Path("net.py").write_text(BACKBONE.replace("HELD", held))
    grid, poor, good = {"architecture": "net.py:Net", "prior_epochs": 20}, torch.eye(6)[2], torch.ones(6)
    good[2:] = 0  # the label follows a + b
    torch.save(poor[:, None], "backbone.pt")
    run(grid)
    torch.save(good[:, None], "backbone.pt")
    runs = run(grid | {"epochs": 3, "prior_lr": [0.05, 0.06]}).query("epochs == 3").set_index("prior_lr")
    if held == "torch.clone":  # a plain tensor cannot be put back
        assert "no longer computes what its stored prior did" in runs["failure"][0.05]
        runs = runs.drop(0.05)
    for rate, row in runs.iterrows():
        export(row["run_id"], Path(row["run_id"]), Path("runs"))
        served = np.mean(load(row["run_id"]).predict(table) != table["label"])
        assert served == pytest.approx(row["empirical_error"], abs=0.1) and (served < 0.2) == (rate == 0.06)


def test_a_stored_run_that_was_certified_on_another_backbone_is_not_exported(run, monkeypatch):
    Path("net.py").write_text(BACKBONE.replace("HELD", "(lambda w: nn.Parameter(w, False))"))
    monkeypatch.setattr("study.families.pnn.problem.restore", lambda *_: None)  # as stored runs may have been
    for weights, epochs in (([0, 0, 1, 0, 0, 0], 0), ([5, 5, 0, 0, 0, 0], 30)):
        torch.save(torch.tensor(weights).float()[:, None], "backbone.pt")
        run({"architecture": "net.py:Net", "epochs": epochs, "prior_scale": 0.3, "lr": 0.05})
    with pytest.raises(ValueError, match="certified with another network"):
        export(best_run("study", Path("runs")), Path("bundle"), Path("runs"))
