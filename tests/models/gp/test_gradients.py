"""Blockwise values and gradients against autograd through dense matrices."""

import math

import pytest
import torch

from boundlab.models.gp.blockwise import KernelMatrix, MemoryBudget
from boundlab.models.gp.iterative import IterativeEstimate
from boundlab.models.gp.neighbours import choose_neighbours
from boundlab.models.gp.training import make_objective
from boundlab.models.gp.vecchia import NeighbourBounds, vecchia_likelihood
from tests.models.gp.problems import BOUNDS, dense_covariance, dense_lml, make_data, make_kernel, make_problem

# At 1 MiB a block's side is 90, so these rows make whole, ragged and mirrored blocks.
ROWS = 200


@pytest.fixture(params=["matern32", "matern32-shared", "sum"])
def build(request):
    options = {"noise": 0.05, "mean": 0.2, "n_inducing": 7, "n_neighbours": 8, "memory_mib": 1}
    return lambda method: make_problem(
        *make_data(ROWS), method=method, kernel=make_kernel(request.param, spread=0.3), **options
    )


def assert_same(value, expected, parameters):
    torch.testing.assert_close(value, expected, rtol=1e-6, atol=1e-6)
    found, wanted = (
        torch.autograd.grad(total, parameters, materialize_grads=True, retain_graph=True)
        for total in (value, expected)
    )
    torch.testing.assert_close(found, wanted, rtol=1e-5, atol=1e-5)


def dense_parts(problem, points):
    prior, x = problem.prior, problem.x
    cross = prior.kernel(points, x).to_dense()
    low_rank = cross.T @ torch.linalg.solve(prior.kernel(points).to_dense(), cross)
    q = low_rank + prior.noise * torch.eye(ROWS, dtype=torch.float64)
    return dense_covariance(prior.kernel, prior.noise, x), q, low_rank


def dense_conditionals(matrix, e, sets):
    means, variances = [], []
    for row, (rows, used) in enumerate(zip(sets.rows[:, :-1], sets.used[:, :-1], strict=True)):
        given = rows[used]
        weights = torch.linalg.solve(matrix[given[:, None], given], matrix[given, row])
        means.append(weights @ e[given])
        variances.append(matrix[row, row] - weights @ matrix[given, row])
    return torch.stack(means), torch.stack(variances)


def dense_neighbour_bounds(problem, points, sets):
    matrix, q, low_rank = dense_parts(problem, points)
    plain, residual = (
        dense_conditionals(m, problem.y, sets)[1].log().sum() for m in (matrix, matrix - low_rank)
    )
    return plain, residual + q.logdet() - ROWS * problem.prior.log_noise


def test_exact(build):
    problem = build("exact")
    prior, objective = problem.prior, make_objective(problem, 0)
    expected = dense_lml(prior.kernel, prior.noise, prior.mean, problem.x, problem.y)
    assert_same(objective(), expected, objective.parameters())


@pytest.mark.parametrize("method", BOUNDS)
def test_lower_bounds(build, method):
    problem = build(method)
    objective = make_objective(problem, 0)
    parameters, value = objective.parameters(), objective()
    matrix, q, _ = dense_parts(problem, objective.points)
    trace, excess = (matrix - q).trace() / problem.prior.noise, torch.linalg.solve(q, matrix - q).trace()
    logdet = {
        "sgpr": lambda: q.logdet() + trace,
        "osgpr": lambda: q.logdet() + excess,
        "cglb": lambda: q.logdet() + ROWS * (trace / ROWS).log1p(),
        "cglb-expensive": lambda: q.logdet() + ROWS * (excess / ROWS).log1p(),
        "neighbour": lambda: min(dense_neighbour_bounds(problem, objective.points, objective.sets)),
    }[method]()
    v = torch.zeros_like(problem.y) if objective._v is None else objective._v
    r = problem.y - problem.prior.mean - matrix @ v
    quadratic = r @ torch.linalg.solve(q, r) + 2 * r @ v + v @ matrix @ v
    assert_same(value, -(ROWS * math.log(2 * math.pi) + logdet + quadratic) / 2, parameters)


def test_each_neighbour_bound(build):
    problem = build("neighbour")
    objective = make_objective(problem, 0)
    bounds = NeighbourBounds(problem.prior, problem.x, objective.sets, objective.terms().q, problem.budget)
    plain, inducing = dense_neighbour_bounds(problem, objective.points, objective.sets)
    assert_same(bounds.plain(), plain, objective.parameters())
    assert_same(bounds.with_inducing_points(), inducing, objective.parameters())


def test_vecchia_likelihood(build):
    problem = build("neighbour")
    prior, x, y = problem.prior, problem.x, problem.y
    sets = choose_neighbours(prior, x, 8, problem.budget)
    means, variances = dense_conditionals(
        dense_covariance(prior.kernel, prior.noise, x), y - prior.mean, sets
    )
    expected = torch.distributions.Normal(means + prior.mean, variances.sqrt()).log_prob(y).sum()
    assert_same(vecchia_likelihood(prior, x, y, sets, problem.budget), expected, list(prior.parameters()))


def test_iterative_gradient_is_right_on_average():
    problem = make_problem(*make_data(60), method="iterative", noise=0.1, mean=0.5, n_inducing=10)
    prior, objective = problem.prior, IterativeEstimate(problem, 0)
    found = torch.autograd.grad(sum(objective() for _ in range(30)) / 30, objective.parameters())
    exact = dense_lml(prior.kernel, prior.noise, prior.mean, problem.x, problem.y)
    torch.testing.assert_close(found, torch.autograd.grad(exact, objective.parameters()), rtol=0.05, atol=0.3)


@pytest.mark.parametrize(("mebibytes", "all_kept"), [(1, False), (18, False), (64, True)])
def test_products_keep_only_the_blocks_that_fit(mebibytes, all_kept):
    problem = make_problem(*make_data(800))
    prior, x = problem.prior, problem.x
    matrix = KernelMatrix(prior, x, MemoryBudget(mebibytes, x.device))
    for vectors in (problem.y, x):
        expected = dense_covariance(prior.kernel, prior.noise, x) @ vectors
        torch.testing.assert_close(matrix.multiply(vectors), expected)
    assert 8 * sum(block.numel() for block in matrix._kept) <= mebibytes * 2**20
    assert (len(matrix._kept) == len(matrix._pairs)) == all_kept


@pytest.mark.parametrize("method", [*BOUNDS, "iterative"])
def test_memory_is_far_below_quadratic(method):
    """The most memory that tensors hold at once, over a value and its gradient."""
    options = {"n_inducing": 4, "n_neighbours": 2, "max_cg_steps": 2, "memory_mib": 4}
    problem = make_problem(*make_data(2000), method=method, **options)
    with torch.profiler.profile(profile_memory=True) as profile:
        make_objective(problem, 0)().backward()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    held = torch.tensor([event.nbytes() for event in sorted(events, key=lambda e: e.start_ns())]).cumsum(0)
    assert 0 < held.max() < 8 * 2000**2 / 4


def test_a_gpu_keeps_most_of_its_memory_for_k():
    assert MemoryBudget(1024, torch.device("cuda")).kept > 2**27 / 2
