import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boundlab.bounds import kl_inverse
from boundlab.bounds.quadratic import quadratic_bound, quadratic_tangent


@given(st.floats(0, 1), st.floats(0, 1000), st.integers(8, 10**6))
def test_it_solves_the_refined_pinsker_relaxation_of_the_kl_bound(risk, kl, rows):
    budget = (kl + math.log(2 * math.sqrt(rows) / 0.025)) / rows
    bound = quadratic_bound(*torch.tensor([risk, kl], dtype=torch.float64), rows, 0.025).item()
    assert (bound - risk) ** 2 / (2 * bound) == pytest.approx(budget)
    assert bound >= kl_inverse(risk, budget) - 1e-12


@given(st.floats(0, 1), st.floats(0, 1000), st.integers(8, 10**6))
def test_its_tangent_agrees_with_autograd(risk, kl, rows):
    point = torch.tensor([risk, kl], dtype=torch.float64, requires_grad=True)
    bound = quadratic_bound(*point, rows, 0.025)
    [slopes] = torch.autograd.grad(bound, point)
    assert quadratic_tangent(risk, kl, rows, 0.025) == pytest.approx((bound.item(), *slopes.tolist()))
