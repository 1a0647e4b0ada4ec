import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from boundlab.bounds import Certificate, kl_inverse
from boundlab.bounds.catoni import catoni_bound


@given(st.floats(0, 1), st.floats(1e-12, 5), st.floats(1e-6, 50))
def test_it_is_never_below_the_exact_formula(q, budget, constant):
    with mpmath.workdps(60):
        exact = min(1, mpmath.expm1(-mpmath.mpf(constant) * q - budget) / mpmath.expm1(-constant))
        assert 0 <= catoni_bound(q, budget, constant) - exact < 1e-12


@pytest.mark.parametrize(("q", "budget"), [(0.005, 2e-4), (0.05, 2e-3), (0.5, 0.01)])
def test_its_best_constant_gives_the_kl_inverse(q, budget):
    best = min(catoni_bound(q, budget, constant) for constant in np.geomspace(0.01, 5, 2000))
    assert 0 <= best - kl_inverse(q, budget) < 1e-6


@pytest.mark.parametrize("constant", [0.3, 0.8, 2])
def test_the_exact_chance_of_a_false_certificate_is_within_delta(constant):
    rows, counts = 300, np.arange(301)
    evidence = [
        Certificate(errors=k * 10**9, draws=rows * 10**9, n_cert=rows, kl=0, delta=0.03, catoni=constant)
        for k in counts.tolist()
    ]
    bounds = np.array([float(each) for each in evidence])
    worst = max(binom.pmf(counts, rows, risk)[bounds < risk].sum() for risk in np.linspace(0.001, 0.999, 999))
    assert 0.001 < worst <= 0.03


def test_it_pays_for_the_kl_and_for_each_prior():
    evidence = Certificate(errors=5000, draws=100_000, n_cert=1000, kl=0, catoni=0.4)
    assert float(replace(evidence, priors_tried=20)) == pytest.approx(
        float(replace(evidence, kl=math.log(20)))
    )
    assert float(evidence) < float(replace(evidence, kl=0.1)) < float(replace(evidence, catoni=None))


@pytest.mark.parametrize("constant", [0, -1, math.nan, math.inf])
def test_a_bad_constant_raises(constant):
    with pytest.raises(ValueError, match="catoni"):
        Certificate(errors=1, draws=10, n_cert=10, kl=0, catoni=constant)
