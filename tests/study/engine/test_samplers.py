"""--search optuna: a part of the grid is computed, and all of it is paid for."""

import random

import pytest

from study.engine.pool_search import PoolSearch
from study.engine.run_table import RunTable
from study.engine.runner import Runner
from study.families import Output
from study.results import load_results
from study.storage.ledger import Ledger

pytestmark = pytest.mark.slow

GRID = """
data: [t.csv]
grid: {width: 8, prior_epochs: 2, epochs: 1, draws: 1000, batch_size: 50, prior_validation: [false, true],
       prior_scale: [0.01, 0.02, 0.03, 0.04, 0.05], lr: [0.001, 0.002, 0.003, 0.004, 0.005]}
"""


@pytest.fixture
def folder(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(GRID)
    return tmp_path


def search(study, runs, out, trials, order, stop_after=None):
    """Search a made-up landscape, with results arriving in some order. Return the path and its errors."""
    run_table, path = (
        RunTable(study, runs, out).open(searched=True),
        PoolSearch(study.family, runs, trials),
    )
    runner, arrivals = Runner(run_table, [path]), random.Random(order)
    while runner.waiting and len(run_table.logged) != stop_after:
        run = arrivals.choice(list(runner.waiting.values()))
        errors = round(
            2000 * run.settings.prior_scale + 20_000 * run.settings.lr + 100 * run.settings.momentum
        )
        evidence = {"errors": errors, "draws": 1000, "n_cert": 100, "kl": 0, "delta": 0.025, "delta_mc": 0.01}
        metrics = evidence | {"holdout_errors": 0, "majority_error": 0.5}
        for key in run.keys:
            run_table.store.put(key, Output(metrics))
        runner.settle(run)
        runner.advance()
    return [run.key for run in path.proposed], [
        run_table.logged[r.key].metrics["errors"] for r in path.proposed if r.key in run_table.logged
    ]


def test_the_path_is_the_same_in_any_order_after_a_stop_and_with_more_trials(folder, planned):
    study, _, runs = planned(folder / "s.yaml")
    path, _ = search(study, runs, folder / "a", 22, order=0)
    assert len(set(path)) == 22
    search(study, runs, folder / "b", 14, order=1, stop_after=10)
    assert search(study, runs, folder / "b", 22, order=2)[0] == path
    assert len(set(search(study, runs, folder / "b", 99, order=3)[0])) == len(runs)


def test_it_learns_where_the_good_runs_are(folder, planned):
    study, _, runs = planned(folder / "s.yaml", momentum=[0.1, 0.3, 0.5, 0.7, 0.9])
    _, errors = search(study, runs, folder, 32, order=0)
    assert sum(errors[16:]) / 16 < 140  # the grid's mean is 170, and a random 16 have a standard error of 12


def test_a_search_that_inherits_pays_for_both_whole_grids_and_has_nothing_yet_to_run(folder, command):
    (folder / "heir.yaml").write_text(
        """
        data: [t.csv]
        inherit: {study: s.yaml, keys: [prior_scale, lr, prior_validation], where: {prior_validation: true}}
        grid: {width: [4, 5, 6, 7, 8, 9], prior_epochs: 2, epochs: [1, 2], draws: 1000, batch_size: 50}
        """
    )
    printed = command(
        "study.grid", "heir.yaml", "--search=optuna", "--trials=10", "--cluster=none", cwd=folder
    ).stdout
    assert "Optuna left 40 runs of the grid untried" in printed
    source, heir = (load_results(name, folder / "runs") for name in ("s", "heir"))
    assert len(source.runs) == len(heir.runs) == 10
    assert source.gaps("paper") == heir.gaps("paper") == []
    assert source.runs[["priors_tried", "runs_tried"]].drop_duplicates().to_numpy().tolist() == [[10, 50]]
    assert heir.runs[["priors_tried", "runs_tried"]].drop_duplicates().to_numpy().tolist() == [[60, 600]]
    assert set(heir.runs["lr"]) == {source.runs.sort_values("certificate")["lr"].iloc[0]}


def test_a_grid_after_a_search_means_to_run_everything(folder, planned):
    study, _, runs = planned(folder / "s.yaml")
    for searched, count in [(True, 0), (False, 50), (True, 50)]:
        RunTable(study, runs, folder).open(searched=searched)
        assert Ledger(folder, "s").planned(tried=()) == {"paper": {"t": count}}
