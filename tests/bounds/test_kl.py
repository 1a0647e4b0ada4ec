import itertools
import math

import mpmath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boundlab.bounds import binary_kl, kl_inverse

EDGES = [0.0, 5e-324, 1e-300, 1e-30, 1e-12, 1e-3, 0.3, 0.5, 1 - 1e-9, 1 - 2**-53, 1.0]
BUDGETS = [0.0, 5e-324, 1e-300, 1e-40, 1e-20, 1e-12, 1e-4, 1.0, 36.0, 800.0, 1e300]


def exact_kl(q, p):
    with mpmath.workdps(700):  # enough for 1 - 5e-324, and for its square
        q, p = mpmath.mpf(q), mpmath.mpf(p)
        pairs = [(q, p), (1 - q, 1 - p)]
        return sum(a * mpmath.log(a / b) if b else mpmath.inf for a, b in pairs if a)


def check_inverse(q, c):
    # kl(q, .) rises on [q, 1], so two exact evaluations bracket the true inverse.
    p = kl_inverse(q, c)
    assert q <= p <= 1
    assert p == 1 or exact_kl(q, p) >= c
    assert p - 1e-12 <= q or exact_kl(q, p - 1e-12) <= c


def test_inverse_is_safe_and_tight_at_the_edges():
    for q, c in itertools.product(EDGES, BUDGETS):
        check_inverse(q, c)


@given(st.floats(0, 1), st.floats(-40, 3))
def test_inverse_is_safe_and_tight(q, exponent):
    check_inverse(q, 10**exponent)


@given(st.floats(0, 1), st.floats(0, 1))
def test_kl_matches_mpmath(q, p):
    assert binary_kl(q, p) == pytest.approx(float(exact_kl(q, p)), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize(
    ("q", "c"),
    [(math.nan, 1), (0.1, math.nan), (0.1, math.inf), (math.inf, 1), (-0.1, 1), (1.1, 1), (0.1, -1e-9)],
)
def test_inverse_refuses_what_is_not_a_probability_and_a_budget(q, c):
    with pytest.raises(ValueError, match="must be"):
        kl_inverse(q, c)
