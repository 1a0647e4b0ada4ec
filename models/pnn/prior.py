"""Learning priors. Nothing here is ever given a certification row."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn.functional import cross_entropy

from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Objective, Rows
from boundlab.models.pnn.randomness import generator
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.schedule import Descent, Schedule
from boundlab.models.pnn.training import Fit, Judge, gaussian_stack, point_stack, train


def fit_prior_means(
    network: Network,
    rows: Rows,
    schedule: Schedule,
    descents: Sequence[Descent],
    validation: Rows | None = None,
) -> list[Fit]:
    """Learn one plain network for each descent, with the module's own dropout.

    With `validation`, each keeps the epoch with the least cross-entropy on those rows.
    """
    stack = point_stack(network, adam=descents[0].adam)(network, [network.initial] * len(descents), descents)
    return train(stack, rows, schedule, "prior", _judge(network, validation, schedule.seed, random=False))


def fit_prior_distributions(
    network: Network,
    rows: Rows,
    schedule: Schedule,
    descents: Sequence[Descent],
    validation: Rows | None = None,
    *,
    objective: Objective,
    scales: Sequence[float],
    centred_at_zero: Sequence[bool],
) -> list[Fit]:
    """Learn means and scales, against a pre-prior centred at zero or at the initial weights."""
    starts = [network.initial.with_scale(scale) for scale in scales]
    anchors = [
        replace(start, mean=torch.zeros_like(start.mean)) if zero else start
        for start, zero in zip(starts, centred_at_zero, strict=True)
    ]
    noise = generator(schedule.seed, "prior noise", network.device)
    kind = gaussian_stack(network, adam=descents[0].adam)
    stack = kind(
        network, starts, descents, anchors=anchors, objective=objective, rows=len(rows.y), noise=noise
    )
    return train(stack, rows, schedule, "prior", _judge(network, validation, schedule.seed, random=True))


def _judge(network: Network, rows: Rows | None, seed: int, *, random: bool) -> Judge | None:
    if rows is None:
        return None
    sampler = Sampler(network, rows.x[0], random=random)

    def loss(_run: int, weights: Gaussian) -> float:
        return float(cross_entropy(sampler.logits(weights, rows.x, seed, "prior validation"), rows.y))

    return loss
