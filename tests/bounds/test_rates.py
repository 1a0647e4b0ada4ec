"""The ratio bound against Varsi's recurrence, SciPy's binomial, and the truth."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, binomtest

from boundlab.bounds import rate_bound
from boundlab.bounds.budget import Budget
from boundlab.bounds.rates import rate_is_at_most


def varsi(a, b, level):
    """The chance that the weighted sum is above 0, exactly."""
    u = np.append(np.asarray(a) - level * np.asarray(b), 1 - level)
    row = [1.0] * int((u > 0).sum())
    for q in -u[u < 0]:
        left = 0.0
        for j, p in enumerate(u[u > 0]):
            row[j] = left = (p * row[j] + q * left) / (p + q)
    return row[-1]


def assert_tight_and_safe(a, b, delta):
    bound = rate_bound(a, b, delta)
    assert bound == 1 or varsi(a, b, bound) <= delta
    assert varsi(a, b, bound * (1 - 1e-4)) >= delta
    assert bound > 0.999 or rate_is_at_most(a, b, bound * (1 + 1e-4), delta)
    assert not rate_is_at_most(a, b, bound * (1 - 1e-4), delta)


unit = st.one_of(st.sampled_from([0, 1, 0.5, 1e-6]), st.floats(1e-9, 1))


@settings(max_examples=150)
@given(st.lists(st.tuples(unit, unit), min_size=1, max_size=30), st.sampled_from([0.9, 0.3, 0.035, 1e-9]))
def test_it_is_varsis_on_the_safe_side(units, delta):
    share, b = np.array(units, float).T
    assert_tight_and_safe(share * b, b, delta)


@pytest.mark.parametrize("shape", [(2, 10), (0.02, 5), (0.3, 1e5), (50, 1)])
def test_so_it_is_on_many_skewed_values(shape):
    assert_tight_and_safe(np.random.default_rng(0).beta(*shape, 700), np.ones(700), 0.01)


@pytest.mark.parametrize(("errors", "rows"), [(0, 1), (0, 50), (7, 50), (49, 50), (3, 200_000)])
def test_zeros_and_ones_give_clopper_and_pearsons_bound(errors, rows):
    a, exact = (np.arange(rows) < errors) * 1.0, beta.isf(0.035, errors + 1, rows - errors)
    assert 0 <= rate_bound(a, None, 0.035) / exact - 1 < 1e-9
    a[-1] = 1e-15  # which takes the integral
    assert 0 <= rate_bound(a, None, 0.035) / exact - 1 < 1e-4


@pytest.mark.parametrize("size", [3, 40])
def test_it_fails_no_more_often_than_it_says(size):
    source, tops, bottoms = np.random.default_rng(0), np.array([0, 0.02, 0.9]), np.array([0.05, 0.3, 1])
    chances = np.array([0.7, 0.22, 0.08])
    truth, drawn = chances @ tops / (chances @ bottoms), source.choice(3, (400, size), p=chances)
    failures = sum(rate_is_at_most(tops[kinds], bottoms[kinds], truth, 0.2) for kinds in drawn)
    assert binomtest(failures, 400, 0.2, "greater").pvalue > 0.01 and (failures or size == 3)


@pytest.mark.parametrize(
    "given", [([0.5], [0.4], 0.1), ([np.nan], None, 0.1), ([0.5], None, 1), ([[0.5]], None, 0.1)]
)
def test_bad_values_are_refused(given):
    with pytest.raises(ValueError, match="must"):
        rate_bound(*given)


def test_no_units_bound_nothing():
    assert rate_bound([], None, 0.1) == rate_bound([0], [0], 0.1) == 1


def test_a_budget_cannot_be_overspent():
    budget = Budget.at(0.965)
    assert budget.take(0.85).delta == 0.02975
    with pytest.raises(ValueError, match="cannot spend"):
        budget.take(0.16)
    assert 0.00524 < sum([budget.each(7).delta] * 7) <= 0.00525
    with pytest.raises(ValueError, match="cannot spend"):
        budget.each(1)


def test_all_attempts_together_spend_no_more_than_the_later_ones_state():
    parts, stated = zip(*(Budget.at(0.965).attempt(number) for number in range(1, 500)), strict=True)
    assert stated[:3] == (0.965, 0.93, 0.93)
    assert 0.069 < sum(Fraction(part.delta) for part in parts) < 0.07


@pytest.mark.parametrize(("a", "b"), [([0, 1, 0], [1, 1, 0]), ([0.1, 0.5, 0], [0.5, 1, 0.25])])
def test_units_may_be_given_once_with_their_number(a, b):
    times = [30, 4, 7]
    whole = rate_bound(np.repeat(a, times), np.repeat(b, times), 0.035)
    assert rate_bound(a, b, 0.035, times) == pytest.approx(whole, rel=1e-9)
    with pytest.raises(ValueError, match="times"):
        rate_bound(a, b, 0.035, times[:2])
