"""Fits that learn from a sample of the rows. Here 300 rows count as many."""

import numpy as np
import pandas as pd
import pytest
import torch

from boundlab import GPRegressor
from boundlab.models.gp import fused, methods, training
from boundlab.models.gp.blockwise import MemoryBudget
from boundlab.models.gp.cost import Speed
from boundlab.models.gp.neighbours import choose_neighbours
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.time_plan import plan_fit
from boundlab.models.gp.vecchia import vecchia_likelihood
from study.bundles.verify import verify
from tests.models.gp.problems import dense_covariance, dense_lml, make_data, make_kernel


def test_a_term_in_a_few_columns_is_found_and_its_bracket_holds(monkeypatch, tmp_path):
    monkeypatch.setattr(methods, "LARGE", 300)
    monkeypatch.setattr(fused, "_LEAST_ROWS", 300)
    monkeypatch.setattr(training, "SAMPLES", (250, 250))
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(800, 4)), columns=list("abcd"))
    X[["b", "d"]] = random.integers(0, 6, (800, 2))
    y = 2 * np.sin(X["a"] + X["c"]) + random.normal(size=(6, 6))[X["b"], X["d"]] + random.normal(0, 0.1, 800)
    model = GPRegressor("neighbour", kernel="auto", n_inducing=32, independent=True).fit(X[:600], y[:600])
    assert model.kernel_words_.endswith("along a few columns") and model.stop_reason_ == "converged"
    assert {entry["stage"] for entry in model.history_} == {"warm-up", "final"}
    assert model.evaluate(X[600:], y[600:])["target_rmse"] < 0.2
    problem = model.process_.problem
    exact = dense_lml(model.kernel_, model.noise_, model.mean_, problem.x.numpy(), problem.y.numpy())
    assert model.lml_lower_ <= model.lml_tight_lower_ <= exact <= model.lml_tight_upper_ <= model.lml_upper_
    model.save(tmp_path / "b")
    assert verify(tmp_path / "b").failed == []


@pytest.mark.parametrize("grouped", [False, True])
@torch.no_grad()
def test_the_last_rows_are_scored_given_the_earlier_ones_of_other_groups(grouped):
    x, y = map(torch.tensor, make_data(20))
    prior, budget = (
        Prior(make_kernel("matern32") + make_kernel("matern32"), 0.1, 0),
        MemoryBudget(1, x.device),
    )
    groups, matrix, expected = torch.arange(20) % 3, dense_covariance(prior.kernel, 0.1, x), 0
    for row in range(15, 20):
        given = [each for each in range(row) if not grouped or groups[each] != groups[row]]
        weights = torch.linalg.solve(matrix[given][:, given], matrix[given, row])
        deviation = (matrix[row, row] - weights @ matrix[given, row]).sqrt()
        expected += torch.distributions.Normal(weights @ y[given], deviation).log_prob(y[row])
    sets = choose_neighbours(prior, x, 19, budget, 15, groups if grouped else None)
    torch.testing.assert_close(vecchia_likelihood(prior, x, y, sets, budget), expected)


def test_a_sampled_fit_is_charged_for_no_step_on_the_bound():
    """At this speed, measured on two cores, the whole fit took 470 seconds."""
    speed = Speed(entry=7.4e-9, multiply_add=4.7e-11, fused=1.3e-9, fused_add=1.5e-11)
    plan = plan_fit(speed, "auto", 100_000, 5000, 890)
    assert plan.rows == 100_000 and plan.training > 100
    assert plan_fit(speed, "auto", 100_000, 5000, 400).rows < 100_000
