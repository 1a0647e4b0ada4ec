import pytest
import torch

from boundlab.models.gp.optimise import Optimiser, Stop


def search(function, limit=100):
    point, values = torch.zeros(2, dtype=torch.float64, requires_grad=True), []

    def exhausted():
        return Stop.ITERATIONS if len(values) >= limit else None

    return point, Optimiser(lambda: function(point), [point], values.append, exhausted)


def hill(point):
    return -((point - 0.3).square() * torch.tensor([1, 30])).sum()


def cholesky_fails(point):
    raise torch.linalg.LinAlgError


def not_a_number(point):
    return point.sum() * torch.nan


def test_floors_hold():
    point, found = search(lambda p: hill(-p))
    assert found.lbfgs({point: -0.1}, 1e-9) is Stop.CONVERGED
    assert point.tolist() == [-0.1, -0.1]


@pytest.mark.parametrize("failure", [cholesky_fails, not_a_number])
def test_a_failed_evaluation_is_stepped_back_from(failure):
    failures = []
    point, found = search(lambda p: hill(p) if p.max() < 0.5 else failures.append(1) or failure(p))
    assert found.lbfgs({}, 1e-9) is Stop.CONVERGED
    assert failures
    assert point.tolist() == pytest.approx([0.3, 0.3], abs=1e-4)


@pytest.mark.parametrize("failure", [cholesky_fails, not_a_number])
@pytest.mark.parametrize("run", [lambda s: s.lbfgs({}, 1e-4), lambda s: s.adam({})])
def test_a_wall_ends_the_search_on_its_near_side(failure, run):
    point, found = search(lambda p: p.sum() if p.max() < 0.5 else failure(p))
    assert run(found) is Stop.NUMERICAL
    assert 0.3 < point.max() < 0.5


def test_a_failed_line_search_ends_at_the_best_point():
    point, found = search(lambda p: 2 * hill(p).detach() - hill(p))  # The gradient points downhill.
    assert found.lbfgs({}, 1e-9) is Stop.LINE_SEARCH
    assert point.tolist() == [0, 0]
