import math

import mpmath
import pytest
import torch

from boundlab.bounds import objectives
from boundlab.bounds.quadratic import quadratic_bound

N, DELTA = 500, 0.025


def given(loss, kl):
    return [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in (loss, kl)]


@pytest.mark.parametrize(("loss", "kl"), [(0.02, 3.0), (0.3, 80.0)])
def test_the_objectives_are_the_bounds_of_the_literature(loss, kl):
    budget = (kl + math.log(2 * math.sqrt(N) / DELTA)) / N
    numbers = (*given(loss, kl), N, DELTA)
    assert objectives.classic(*numbers).item() == pytest.approx(loss + math.sqrt(budget / 2))
    best = min(objectives.with_lambda(*numbers, rate=step / 1000).item() for step in range(1, 2000))
    assert best == pytest.approx(quadratic_bound(*numbers).item(), rel=1e-5)

    def excess(p):
        return loss * mpmath.log(loss / p) + (1 - loss) * mpmath.log((1 - loss) / (1 - p)) - budget

    root = float(mpmath.findroot(excess, (loss, 0.999), solver="anderson"))
    assert objectives.inverted_kl(*numbers).item() == pytest.approx(root)
    assert torch.autograd.gradcheck(
        lambda *both: objectives.inverted_kl(*both, N, DELTA), given(loss, kl), eps=1e-5
    )
