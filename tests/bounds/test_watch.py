"""The bets against their plain recursion, and against the truth."""

import math

import numpy as np
import pytest
from scipy.stats import binomtest

from boundlab.bounds.watch import Bets


def test_it_is_the_plain_recursion_however_the_units_are_cut_into_files():
    source = np.random.default_rng(0)
    b = source.random(300)
    a, wealth, peak = b * source.beta(1, 3, 300), np.zeros(7), 1
    for step in range(300):
        before, left = 1 / math.log(step + math.e), 1 / math.log(step + 1 + math.e)
        wealth = (wealth + before - left) * (1 + 2.0 ** -np.arange(1, 8) / 0.2 * (a[step] - 0.2 * b[step]))
        peak = max(peak, wealth.mean() + left)
    bets = Bets().after(a[:7], b[:7], 0.2).after(a[:0], b[:0], 0.2).after(a[7:], b[7:], 0.2)
    assert np.exp(bets.logs) == pytest.approx(wealth) and math.exp(bets.log_peak) == pytest.approx(peak)


@pytest.mark.parametrize("units", [10, 100, 2000])
@pytest.mark.parametrize("draw", [lambda s, n: s.random(n) < 0.1, lambda s, n: s.beta(0.05, 0.45, n)])
def test_a_claim_that_is_just_true_raises_an_alarm_no_more_often_than_it_says(draw, units):
    source = np.random.default_rng(0)
    alarms = sum(
        Bets().after(draw(source, units), np.ones(units), 0.1).alarm_share(0.2) >= 1 for _ in range(300)
    )
    assert binomtest(alarms, 300, 0.2, "greater").pvalue > 0.01 and (alarms or units == 10)


@pytest.mark.parametrize(("good", "rows"), [(0, 100), (10_000, 350)])
def test_a_rise_from_8_to_20_percent_is_caught_soon(good, rows):
    source, caught = np.random.default_rng(0), 0
    for _ in range(histories := 400 if not good else 100):
        wrong = source.random(good + rows) < np.repeat([0.08, 0.2], [good, rows])
        caught += Bets().after(wrong, np.ones(len(wrong)), 0.1).alarm_share(0.035) >= 1
    assert caught > histories / 2
