import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boundlab.bounds.gp import quadratic
from boundlab.bounds.gp.conjugate_gradients import conjugate_gradients
from tests.bounds.gp.dense import ascending, cases, make_case, quick


def exact(case):
    return case.e @ torch.linalg.solve(case.matrix, case.e)


def solve(case, **options):
    options = {"tolerance": 1e-6, "max_steps": 1000, **options}
    return conjugate_gradients(case.matrix.matmul, case.e, case.q, **options)


@quick
@given(cases, st.floats(-8, 4), st.booleans())
def test_any_v_brackets_the_quadratic_term(case, exponent, near_solution):
    v = 10**exponent * case.e.flip(0).sin() + near_solution * torch.linalg.solve(case.matrix, case.e)
    product = case.matrix @ v
    assert ascending(
        quadratic.lower(case.e, v, product), exact(case), quadratic.cglb(case.q, case.e, v, product)
    )


@quick
@given(cases)
def test_sgpr_is_the_bound_at_zero(case):
    expected, zero = case.e @ torch.linalg.solve(case.dense_q, case.e), torch.zeros_like(case.e)
    assert torch.allclose(quadratic.sgpr(case.q, case.e), expected)
    assert torch.allclose(quadratic.cglb(case.q, case.e, zero, zero), expected)
    assert ascending(exact(case), expected)


@quick
@given(cases, st.sampled_from([1e-3, 1.0, 100.0]), st.booleans())
def test_cg_stops_within_its_tolerance_of_the_best_bound(case, tolerance, by_neighbours):
    precondition = case.conditionals(case.residual).preconditioner(case.q.features) if by_neighbours else None
    found = solve(case, tolerance=tolerance, precondition=precondition)
    assert found.slack <= tolerance
    bound = quadratic.cglb(case.q, case.e, found.v, found.product)
    assert ascending(exact(case), bound, exact(case) + 2 * tolerance)


@pytest.mark.parametrize("cap", [0, 1, 7, 45])
def test_capped_cg_returns_a_fresh_product_and_a_true_bound(cap):
    case = make_case(150, 2, 0, 1e-6, 0.05, 0)
    found = solve(case, max_steps=cap)
    assert found.steps == cap
    assert found.slack > 1
    assert torch.equal(found.product, case.matrix @ found.v)
    assert exact(case) < quadratic.cglb(case.q, case.e, found.v, found.product)


@pytest.mark.parametrize("error", [1e-6, 0.01, 100, torch.nan])
def test_a_rough_product_only_steers_and_a_useless_one_is_dropped(error):
    case = make_case(60, 4, 0, 0.1, 0.1, 0)
    rough = case.matrix + error * torch.arange(60.0**2).reshape(60, 60).square().sin()
    found = solve(case, roughly=rough.matmul)
    assert torch.equal(found.product, case.matrix @ found.v)
    bound = quadratic.cglb(case.q, case.e, found.v, found.product)
    assert ascending(exact(case), bound, exact(case) + 2e-6)


def test_warm_start_saves_steps_and_a_wild_one_is_dropped():
    case = make_case(60, 4, 0, 0.1, 0.1, 0)
    cold = solve(case)
    assert solve(case, start=cold.v).steps == 0
    assert 0 < solve(case, start=1.0001 * cold.v).steps < cold.steps
    for wild in (1e9 * case.e, torch.nan * case.e):
        assert torch.equal(solve(case, start=wild).v, cold.v)


def test_full_sets_precondition_exactly():
    case = make_case(20, 3, 19, 0.01, 0.1, 0)
    precondition = case.conditionals(case.residual).preconditioner(case.q.features)
    assert torch.allclose(precondition(case.e), torch.linalg.solve(case.matrix, case.e))
    assert solve(case, precondition=precondition).steps == 1


def test_a_broken_preconditioner_ends_the_solve():
    found = solve(make_case(20, 3, 0, 0.01, 0.1, 0), precondition=torch.neg)
    assert found.steps == 0
    assert not found.v.any()
