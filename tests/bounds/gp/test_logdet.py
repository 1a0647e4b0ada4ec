import pytest
import torch
from hypothesis import given

from boundlab.bounds.gp import logdet
from boundlab.bounds.gp.cholesky import jittered_cholesky
from boundlab.bounds.gp.conditionals import NeighbourSets
from tests.bounds.gp.dense import ascending, cases, make_case, quick


def all_bounds(case):
    q, n = case.q, len(case.e)
    kernel = case.matrix - q.noise * torch.eye(n, dtype=torch.float64)
    missed, directions = q.missed_variances(kernel.diagonal()), q.directions()
    excess = logdet.excess_trace(q, missed, directions, (directions.T @ kernel @ directions).trace())
    residual = case.conditionals(case.residual)
    basis = residual.basis(q.features)
    return {
        "sgpr": logdet.sgpr(q, missed),
        "osgpr": logdet.osgpr(q, excess),
        "cglb": logdet.cglb(q, missed),
        "expensive": logdet.cglb_expensive(q, excess),
        "pointwise": logdet.pointwise(q, missed),
        "plain": logdet.neighbour(case.conditionals(case.matrix).variances()),
        "inducing": logdet.neighbour_inducing(q, residual.variances()),
        "projected": logdet.neighbour_projected(q, residual.variances(), basis, case.matrix @ basis),
    }


@quick
@given(cases)
def test_every_bound_lies_above_the_exact_value(case):
    for name, bound in all_bounds(case).items():
        assert ascending(case.q.logdet(), case.matrix.logdet(), bound), name


@quick
@given(cases)
def test_orderings(case):
    b = all_bounds(case)
    assert ascending(b["inducing"], b["pointwise"], b["cglb"], b["sgpr"])
    assert ascending(b["expensive"], b["osgpr"], b["sgpr"])
    assert ascending(b["expensive"], b["cglb"])


def test_osgpr_and_cglb_are_not_ordered():
    rough, smooth = (
        all_bounds(make_case(20, 3, 0, 0.01, 0.0, 0)),
        all_bounds(make_case(20, 8, 0, 1.0, 1.0, 0)),
    )
    assert rough["cglb"] < rough["osgpr"]
    assert smooth["osgpr"] < smooth["cglb"]


@quick
@given(cases)
def test_formulas_match_the_papers_written_densely(case):
    b, q, n, noise = all_bounds(case), case.dense_q, len(case.e), case.q.noise
    gap = case.matrix - q
    expected = {
        "sgpr": gap.trace() / noise,
        "osgpr": torch.linalg.solve(q, gap).trace(),
        "cglb": n * (1 + gap.trace() / (n * noise)).log(),
        "expensive": n * (torch.linalg.solve(q, case.matrix).trace() / n).log(),
        "pointwise": (1 + gap.diagonal() / noise).log().sum(),
    }
    for name, value in expected.items():
        assert float(b[name] - q.logdet()) == pytest.approx(float(value), rel=1e-6, abs=1e-6), name


def test_bounds_are_exact_when_every_row_is_an_inducing_point():
    case = make_case(12, 12, 2, 0.1, 0.1, 0)
    bounds = all_bounds(case)
    assert bounds.pop("plain") > case.matrix.logdet() + 1
    assert torch.allclose(torch.stack(list(bounds.values())), case.matrix.logdet(), atol=1e-6)


def test_neighbour_bounds_are_exact_when_every_earlier_row_is_a_neighbour():
    case = make_case(12, 3, 11, 0.1, 0.1, 0)
    bounds = all_bounds(case)
    assert torch.allclose(torch.stack([bounds["plain"], bounds["projected"]]), case.matrix.logdet())


@quick
@given(cases)
def test_larger_sets_tighten_the_bound(case):
    larger = all_bounds(case)
    neighbours = case.sets.rows.where(case.sets.used, -1)[:, :-1]
    case.sets = NeighbourSets(neighbours[:, ::2])
    smaller = all_bounds(case)
    assert ascending(larger["plain"], smaller["plain"])
    assert ascending(larger["inducing"], smaller["inducing"])


@pytest.mark.parametrize(
    ("neighbours", "message"),
    [([[-1], [1]], "before"), ([[1], [0]], "before"), ([[-1, -1], [0, 0]], "distinct")],
)
def test_sets_that_would_break_the_bound_are_refused(neighbours, message):
    with pytest.raises(ValueError, match=message):
        NeighbourSets(torch.tensor(neighbours))


def test_jitter_rises_only_for_the_matrix_that_needs_it():
    matrices = torch.tensor([[[1.0]], [[-5e-7]]], dtype=torch.float64)
    added = jittered_cholesky(matrices, 1e-9).square() - matrices
    assert added.ravel().tolist() == pytest.approx([1e-9, 1e-6], rel=1e-5)
    with pytest.raises(torch.linalg.LinAlgError):
        jittered_cholesky(-torch.eye(2, dtype=torch.float64), 1e-10)
