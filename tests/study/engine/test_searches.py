"""Each search pays for every prior that could have won, and comes to the same whatever happens on the way."""

import numpy as np
import pandas as pd
import pytest

from study.engine import worker
from study.results import load_results

RANGES = {
    "prior_scale": {"low": 0.005, "high": 0.1, "log": True},
    "lr": {"low": 1e-3, "high": 0.1, "log": True},
}
GRID = {"prior_scale": [0.01, 0.03, 0.1], "lr": [0.001, 0.01, 0.1], "epochs": 9}


def finished(runs):
    return runs[runs["status"] == "finished"].set_index(["prior_scale", "lr"]).sort_index()


def price(runs):
    [pair] = finished(runs)[["priors_tried", "runs_tried"]].drop_duplicates().to_numpy().tolist()
    return pair


def test_random_pays_for_each_prior_drawn_and_more_trials_extend_it(run):
    first = run(RANGES | {"width": {"low": 2, "high": 9}}, trials=4)
    assert price(first) == [4, 4] and first["prior_scale"].between(0.005, 0.1).all()
    assert first["width"].dtype.kind == "i" and first["width"].nunique() > 1
    more = run(RANGES | {"width": {"low": 2, "high": 9}}, search="random", trials=6)
    assert price(more) == [6, 6] and set(first["run_id"]) < set(more["run_id"])
    assert price(run({"lr": RANGES["lr"]}, out="posterior", search="random", trials=3, seeds=2)) == [2, 6]


def test_optuna_pays_for_the_whole_pool_that_it_chooses_from(run):
    runs = run(RANGES, search="optuna", trials=10)
    assert len(runs) == 10 and price(runs) == [512, 512]


@pytest.mark.parametrize(
    "extra", [{}, {"optimizer": "adam", "posterior_validation": True, "objective": "kl"}]
)
def test_halving_pays_for_the_pruned_and_its_winner_is_the_grids_own_run(extra, run, tmp_path, monkeypatch):
    epochs, real = [], worker.pkgutil.resolve_name

    def counting(name):
        def compute(dataset, jobs, device):
            epochs.extend(
                (job.pause or 9) - job.resumed_at for job in jobs if "posteriors" in name and "learn" in name
            )
            return real(name)(dataset, jobs, device)

        return compute if name.startswith("study.families.pnn.stages") else real(name)

    monkeypatch.setattr(worker.pkgutil, "resolve_name", counting)
    halved = run(GRID | extra, search="halving")
    assert sum(epochs) == 9 * 1 + 3 * 2 + 1 * 6
    pruned = halved[halved["status"] == "pruned"]
    assert sorted(pruned["rung"]) == [1] * 6 + [3] * 2 and pruned["certificate"].isna().all()
    assert price(halved) == [3, 9]
    curves = load_results("study", tmp_path / "runs").library.curves(
        pruned.sort_values("rung")["run_id"].iloc[-1]
    )
    assert [step for step, _ in curves["posterior/kl"]] == [1, 2, 3]

    epochs.clear()
    pd.testing.assert_frame_equal(run(GRID | extra, search="halving"), halved)
    assert not epochs
    whole, winner = finished(run(GRID | extra, out="whole")), finished(halved)
    columns = ["kl", "errors", "certificate"]
    assert whole.loc[winner.index, columns].equals(winner[columns])
    filled = run(GRID | extra)
    assert finished(filled)[columns].equals(whole[columns]) and set(filled["run_id"]) == set(halved["run_id"])


def test_halving_prunes_priors_for_all_seeds_at_once_and_pays_for_them(run, capsys):
    grid = {"prior_lr": [1e-6, 1e-5, 0.05], "prior_epochs": 9, "lr": [0.001, 0.002, 0.004], "epochs": 3}
    runs = run(grid, search="halving", seeds=2)
    assert "computed: 2 prior, 2 posterior, 2 certify" in capsys.readouterr().err and price(runs) == [6, 18]
    assert (runs["rung"] == 0).equals(runs["prior_lr"] < 0.05)
    assert runs.groupby(["prior_lr", "lr"])["status"].nunique().max() == 1
    means = runs[runs["prior_lr"] == 0.05].groupby("lr")["rung_score"].mean()
    assert {*runs.query("status == 'finished'")["lr"]} == {means.idxmin()}


@pytest.mark.parametrize(
    ("family", "grid", "target"),
    [
        ("erm", {"width": 8, "prior_epochs": 9, "prior_lr": [1e-6, 1e-5, 0.1]}, "label"),
        ("gp", {"method": "sgpr", "max_rows": 60, "max_iter": 9, "n_inducing": [1, 2, 40]}, "a"),
    ],
)
def test_halving_finds_the_grids_best_in_a_family_that_cannot_pause(family, grid, target, run):
    halved = run(grid, {"family": family}, search="halving", target=target)
    [varied] = (name for name, values in grid.items() if isinstance(values, list))
    assert halved.sort_values(varied)["status"].tolist() == ["pruned", "pruned", "finished"]
    assert halved["rung"].dropna().tolist() == [3, 3]


def test_optuna_tries_the_same_points_with_every_seed(run):
    runs = run({"lr": RANGES["lr"], "epochs": 1}, search="optuna", trials=9, seeds=2)
    assert runs.groupby("lr")["seed"].nunique().tolist() == [2] * 9


@pytest.mark.parametrize("search", ["random", "optuna", "halving"])
def test_a_search_that_is_stopped_again_and_again_ends_as_an_undisturbed_one(search, run, monkeypatch):
    options, columns = {"search": search, "trials": 10}, ["status", "prior_scale", "lr", "certificate"]
    expected, real, calls = run(RANGES | {"epochs": 9}, out="calm", **options), worker._compute, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt
        real(*arguments)

    monkeypatch.setattr(worker, "_compute", interrupted)
    for _ in range(20):
        try:
            runs = run(RANGES | {"epochs": 9}, **options)
            break
        except KeyboardInterrupt:
            continue
    assert len(calls) >= 3 and runs[columns].equals(expected[columns])


@pytest.mark.parametrize("search", ["grid", "random", "optuna", "halving"])
def test_no_search_certifies_noise_below_chance(search, run, table):
    noise = table.assign(label=np.random.default_rng(1).integers(2, size=len(table)))
    grid = GRID | {"prior_lr": [0.01, 0.1], "momentum": [0.5, 0.9]}
    runs = run(grid, data=noise, search=search, trials=None if search in ("grid", "halving") else 16)
    assert runs["certificate"].min() >= 0.5


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"lr": {"low": 0.1, "high": 0.1}}, {}, "the range is empty"),
        ({"dropout": {"low": 0, "high": 0.5, "log": True}}, {}, "must start above 0"),
        ({"dropout": {"low": 0, "high": 2}}, {}, "should be less than 1"),
        ({"lr": {"low": 0.1, "hihg": 1}}, {}, "Did you mean 'high'"),
        ({"architecture": {"low": 0, "high": 1}}, {}, "cannot be a range"),
        (RANGES, {"search": "grid"}, "Use search='random'"),
    ],
)
def test_a_bad_range_or_search_is_refused(grid, options, message, run):
    with pytest.raises(ValueError, match=message):
        run(grid, **options)
