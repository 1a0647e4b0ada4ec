"""The width that a coverage takes, against known distributions."""

import numpy as np
import pytest
from scipy import stats

from boundlab.bounds.coverage import interval, least_score, rounded_up


@pytest.mark.parametrize(
    "noise", [stats.cauchy(), stats.lognorm(2), stats.randint(0, 4)], ids=["heavy", "uneven", "ties"]
)
def test_the_coverage_fails_no_more_often_than_stated(noise):
    factors = [least_score(row, 0.9, 0.2) for row in noise.rvs((500, 60), random_state=0)]
    failures = int((noise.cdf(factors) < 0.9).sum())
    assert stats.binomtest(failures, 500, 0.2, "greater").pvalue > 0.01
    assert failures > 50 or not hasattr(noise.dist, "pdf")  # it is not idle


def test_the_rank_is_the_least_that_will_do():
    assert [least_score(range(1, rows + 1), 0.95, 0.035) for rows in (66, 200, 1000)] == [66, 196, 963]
    with pytest.raises(ValueError, match="too few"):
        least_score(range(65), 0.95, 0.035)


def test_with_unequal_groups_it_holds_for_a_new_group_and_pooling_their_rows_does_not():
    """One group in ten is large and easy. The others have two rows, and share most of their error."""
    random, runs, failures = np.random.default_rng(0), 120, np.zeros(2, int)
    for _ in range(runs):
        large = random.random(40) < 0.1
        groups = np.repeat(np.arange(40), np.where(large, 50, 2))
        errors = 0.8 * random.normal(size=40)[groups] + 0.6 * random.normal(size=len(groups))
        scores = np.abs(errors) * np.where(large, 0.1, 1)[groups]
        widths = np.array([least_score(scores, 0.8, 0.2, groups), least_score(scores, 0.8, 0.2)])
        failures += 0.9 * stats.halfnorm.cdf(widths) + 0.1 * stats.halfnorm.cdf(10 * widths) < 0.8
    assert stats.binomtest(failures[0], runs, 0.2, "greater").pvalue > 0.01
    assert failures[0] > 3 and failures[1] > runs / 2


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_value_that_set_the_width_lies_inside_its_interval(offset):
    random = np.random.default_rng(0)
    (means, values), deviations = offset + random.normal(size=(2, 1000)), random.uniform(0.1, 3, 1000)
    misses = np.abs(values - means) / deviations
    lower, upper = interval(means, misses * deviations)
    assert ((lower < values) & (values < upper)).all()
    assert all(miss < float(f"{rounded_up(miss):.4g}") < 1.002 * miss for miss in misses)
