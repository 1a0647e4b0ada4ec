"""Choosing and weighting members by their answers on validation rows, which are all prior rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

Floats = NDArray[Any]

_MOST_MEMBERS = 5
_LEAST_GAIN = 0.002  # the share of the loss that one more member must save
_BIAS_RIDGE = 4.0  # as if each bias had a Gaussian prior with deviation 1/2
_WEIGHT_RIDGE = 0.5


@dataclass(frozen=True, eq=False)
class Selection:
    """The trials that vote, their weights, each class's bias, and that vote's validation scores."""

    trials: tuple[int, ...]
    weights: Floats
    bias: Floats
    loss: float
    error: float
    brier: float


def weigh(answers: Mapping[int, Floats], labels: Floats) -> Selection:
    """Find the vote of these trials with the least cross-entropy. For one trial, that calibrates it."""
    stacked = np.stack(list(answers.values()))
    members, rows, classes = stacked.shape
    truth = np.arange(rows), labels
    ridge = np.repeat([_WEIGHT_RIDGE, _BIAS_RIDGE], [members, classes]) / rows
    start = np.repeat([1 / members, 0], [members, classes])

    def vote(point: Floats) -> tuple[Floats, Floats]:
        log_p = log_softmax(np.einsum("m,mrc->rc", point[:members], stacked) + point[members:], axis=1)
        residual = np.exp(log_p)
        residual[truth] -= 1
        return log_p, residual

    def objective(point: Floats) -> tuple[float, Floats]:
        log_p, residual = vote(point)
        gradient = np.concatenate([np.einsum("mrc,rc->m", stacked, residual), residual.sum(0)]) / rows
        return -log_p[truth].mean() + ridge @ (point - start) ** 2 / 2, gradient + ridge * (point - start)

    limits = [(0, None)] * members + [(None, None)] * classes
    point = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=limits, options={"maxiter": 40}).x
    log_p, residual = vote(point)
    scores = -log_p[truth].mean(), (log_p.argmax(1) != labels).mean(), (residual**2).sum(1).mean()
    return Selection(tuple(answers), point[:members], point[members:], *map(float, scores))


def select(answers: Mapping[int, Floats], labels: Floats) -> Selection:
    """Add, one at a time, the trial that helps the vote most, while one does."""
    chosen: Selection | None = None
    for _ in range(min(_MOST_MEMBERS, len(answers))):
        seated = chosen.trials if chosen else ()
        votes = (
            weigh({number: answers[number] for number in (*seated, new)}, labels)
            for new in answers
            if new not in seated
        )
        best = min(votes, key=lambda selection: selection.loss)
        if chosen and best.loss > chosen.loss * (1 - _LEAST_GAIN):
            break
        chosen = best
    assert chosen
    return chosen
