import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from boundlab.bounds import Certificate, holdout_bound
from boundlab.bounds.certificate import round_up

EVIDENCE = Certificate(errors=12_000, draws=150_000, n_cert=3000, kl=7.5)


def exact_inverse(q, c):
    def excess(p):
        return q * mpmath.log(q / p) + (1 - q) * mpmath.log((1 - q) / (1 - p)) - c

    return mpmath.findroot(excess, (q, 0.999), solver="anderson")


@pytest.mark.parametrize(("priors", "runs"), [(1, 1), (144, 1), (144, 864)])
def test_it_is_the_papers_formula_with_each_delta_divided_among_the_choices(priors, runs):
    with mpmath.workdps(40):
        sampled = exact_inverse(mpmath.mpf(12) / 150, mpmath.log(2 / (mpmath.mpf(0.01) / runs)) / 150_000)
        exact = exact_inverse(sampled, (7.5 + mpmath.log(2 * mpmath.sqrt(3000) * priors / 0.025)) / 3000)
        assert 0 <= float(replace(EVIDENCE, priors_tried=priors, runs_tried=runs)) - exact < 1e-11


def test_the_best_of_many_priors_is_covered_only_if_the_choice_is_paid():
    # Coin-flip classifiers have risk 1/2. The luckiest of 10^9 looks good; its distribution is known.
    rows, priors = 200, 10**9
    counts = np.arange(rows + 1)
    luckiest_at_most = -np.expm1(priors * np.log1p(-binom.cdf(counts[:100], rows, 0.5)))

    def chance_of_a_false_bound(paid):
        each = [
            Certificate(errors=k * 10**6, draws=rows * 10**6, n_cert=rows, kl=0, priors_tried=paid)
            for k in counts
        ]
        return luckiest_at_most[max(k for k, c in enumerate(each) if float(c) < 0.5)]

    assert chance_of_a_false_bound(paid=priors) <= EVIDENCE.delta
    assert chance_of_a_false_bound(paid=1) > 0.9


@pytest.mark.parametrize(
    "change",
    [
        {"kl": math.nan},
        {"kl": math.inf},
        {"kl": -1},
        {"errors": math.nan},
        {"errors": 0.5},
        {"errors": 150_001},
        {"draws": 149_999},
        {"n_cert": 0},
        {"priors_tried": 0},
        {"runs_tried": math.inf},
        {"delta": 0},
        {"delta": math.nan},
        {"delta_mc": 0.99},
    ],
)
def test_impossible_evidence_is_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(EVIDENCE, **change)


@given(st.floats(0, 1), st.integers(1, 6))
def test_printed_bounds_round_up(bound, places):
    assert 0 <= float(round_up(bound, places)) - bound <= 10.0**-places


@pytest.mark.parametrize("rows", [1, 7, 300, 30_000])
@pytest.mark.parametrize("share", [0, 0.02, 0.5])
@pytest.mark.parametrize("delta", [0.035, 1e-9])
def test_the_holdout_bound_is_where_the_binomial_tail_equals_delta(rows, share, delta):
    errors = min(int(share * rows), 600)

    def tail(p):
        p = mpmath.mpf(p)
        return mpmath.fsum(mpmath.binomial(rows, k) * p**k * (1 - p) ** (rows - k) for k in range(errors + 1))

    bound = holdout_bound(errors, rows, delta)
    with mpmath.workdps(40):
        assert tail(bound) <= delta <= tail(bound - 1e-9)


def test_the_holdout_bound_at_and_past_its_edges():
    assert holdout_bound(5, 5, 0.05) == 1
    for arguments in [
        (6, 5, 0.05),
        (0, 0, 0.05),
        (1, 5, 0),
        (1, 5, math.nan),
        (math.nan, 5, 0.1),
        (0.5, 5, 0.1),
    ]:
        with pytest.raises(ValueError, match=r"errors|delta"):
            holdout_bound(*arguments)
