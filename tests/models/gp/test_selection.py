"""The greedy choices of inducing points and neighbours, against brute force."""

import pytest
import torch

from boundlab.models.gp.inducing import greedy_inducing_points
from boundlab.models.gp.neighbours import choose_neighbours
from tests.models.gp.problems import dense_covariance, make_data, make_kernel, make_problem


def variances_given(matrix, given):
    return matrix.diagonal() - (
        matrix[given] * torch.linalg.solve(matrix[given][:, given], matrix[given])
    ).sum(0)


@torch.no_grad()
def test_each_inducing_point_has_the_largest_variance_left():
    problem = make_problem(*make_data(40), kernel=make_kernel("sum"))
    matrix, chosen = dense_covariance(problem.prior.kernel, 0, problem.x), []
    for _ in range(6):
        chosen.append(int(variances_given(matrix, chosen).argmax()))
    assert torch.equal(greedy_inducing_points(problem.prior, problem.x, 6), problem.x[chosen])


def test_a_repeated_row_is_picked_once():
    problem = make_problem(*make_data(5))
    assert len(greedy_inducing_points(problem.prior, problem.x.repeat(4, 1), 100)) == 5


@pytest.mark.parametrize("name", ["matern32", "rbf"])
@torch.no_grad()
def test_neighbours_are_selected_forward_from_the_nearest_earlier_rows(name):
    problem = make_problem(*make_data(300), kernel=make_kernel(name), noise=0.01, memory_mib=1)
    sets = choose_neighbours(problem.prior, problem.x, 3, problem.budget)
    matrix = dense_covariance(problem.prior.kernel, 0.01, problem.x)
    for row in (0, 1, 2, 5, 100, 299):
        candidates, chosen = matrix[row, :row].argsort(descending=True)[:12].tolist(), []
        while candidates and len(chosen) < 3:
            left = torch.stack([variances_given(matrix, [*chosen, c])[row] for c in candidates])
            chosen.append(candidates.pop(left.argmin()))
        assert sets.rows[row][sets.used[row]].tolist() == [*chosen, row]
