"""Looking inside a run, and listing, renaming and deleting studies."""

import io
import math
from pathlib import Path

import pytest
import torch

import study
from study.api import housekeeping
from study.results import load_results

RULE = """
from study.families import Family, Metric, Output, Stage

class Rule(Family):
    stages = (Stage("score", 1, lambda settings: (), lambda data, jobs, device: [Output({"hits": 1})]),)
    metrics = (Metric("hits", role="ranks"),)
"""


def test_a_loaded_run_has_its_recorded_kl_and_draws_networks_that_err_as_it_did(run, table):
    [row] = run({"lr": 0.05, "prior_epochs": 10}).itertuples()
    loaded = study.load_run(row.run_id)
    prior, posterior, normal = loaded.prior, loaded.posterior, torch.distributions.Normal
    kl = sum(
        torch.distributions.kl_divergence(
            *(normal(each.mean[name].double(), each.scale[name].double()) for each in (posterior, prior))
        ).sum()
        for name in prior.mean
    )
    assert math.isclose(kl, row.kl, rel_tol=1e-6)
    network = posterior.sample(seed=0)
    assert network.state_dict().keys() == posterior.mean.keys()
    assert not torch.equal(network[0].weight, posterior.sample(seed=1)[0].weight)
    said = [loaded.classes[place] for place in network(loaded.encode(table)).argmax(1)]
    assert (table["label"] != said).mean() == pytest.approx(row.empirical_error, abs=0.1)


def test_neither_renaming_nor_deleting_lowers_the_price(run, refused, monkeypatch):
    out = Path("runs")
    run({"prior_scale": [0.01, 0.02]})
    housekeeping.rename("study", "kept", out)
    assert [(each["name"], each["finished"]) for each in housekeeping.listed(out)] == [("kept", 2)]
    assert {*run({"prior_scale": 0.03}, {"name": "kept"})["priors_tried"]} == {3}
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert "Add --yes" in refused("studies delete kept") and housekeeping.listed(out)
    housekeeping.delete("kept", out)
    assert not housekeeping.listed(out)
    assert run({"prior_scale": 0.04}, {"name": "kept"})["priors_tried"].tolist() == [4]
    assert not load_results("kept", out).gaps("paper")


def test_the_best_run_is_the_studys_and_a_study_of_failures_has_its_columns(run, capsys):
    assert run({"prior_lr": 1e30})["certificate"].isna().all()
    run()
    runs = run({"prior_lr": 1e-6})
    assert (
        f": {runs.sort_values('certificate')['run_id'].iloc[0]}"
        in capsys.readouterr().err.split("Best run")[-1]
    )


def test_seeds_that_no_stage_reads_are_refused(run):
    Path("rule.py").write_text(RULE)
    with pytest.raises(ValueError, match=r"no stage of rule\.py:Rule reads seed"):
        run(file={"family": "rule.py:Rule"}, seeds=2)


def test_an_override_reaches_the_study_that_is_inherited_from(run):
    Path("first.yaml").write_text("grid: {width: 4, prior_epochs: 50, epochs: 1, draws: 9, lr: [0.01, 0.02]}")
    run(file={"inherit": {"study": "first.yaml", "keys": ["lr"]}}, set={"prior_epochs": 2})
    assert load_results("first", Path("runs")).runs["prior_epochs"].tolist() == [2, 2]
