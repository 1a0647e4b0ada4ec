"""Learning posteriors, and certifying them."""

import math
from collections.abc import Sequence

import torch

from boundlab.bounds import Certificate
from boundlab.models.pnn.head import HeadStack, Subspace
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Objective, Rows
from boundlab.models.pnn.randomness import generator
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.schedule import Descent, Schedule
from boundlab.models.pnn.training import Fit, Judge, gaussian_stack, train

_VALIDATE_EVERY = 3  # epochs


def fit_posteriors(
    network: Network,
    rows: Rows,
    schedule: Schedule,
    descents: Sequence[Descent],
    validation: Rows | None = None,
    *,
    priors: Sequence[Gaussian],
    objective: Objective,
    delta: float = 0.025,
    noise: torch.Generator | None = None,
    paused: tuple[int, list[Fit]] | None = None,
) -> list[Fit]:
    """Learn one posterior from each prior, on all training rows.

    With the certification rows as `validation`, each keeps the epoch with the best one-pass certificate.
    The bound holds for all posteriors at once, so that choice is free. Its draws are not: `certify` takes
    fresh ones. To go on from `paused` fits, give the `noise` as their epochs left it.
    """
    noise = noise or generator(schedule.seed, "posterior noise", network.device)
    kind = gaussian_stack(network, adam=descents[0].adam)
    stack = kind(
        network, priors, descents, anchors=priors, objective=objective, rows=len(rows.y), noise=noise
    )
    judge = _judge(network, validation, priors, schedule.seed, delta) if validation else None
    if paused:
        sizes = [len(batch.y) for batch in schedule.batches(Rows(rows.y, rows.y), "posterior", 1)]
        states = [fit.state for fit in paused[1] if fit.state is not None]
        stack.restore(states, paused[0] * len(sizes), next(schedule.batches(rows, "posterior", 1)))
    fits = train(stack, rows, schedule, "posterior", judge, _VALIDATE_EVERY, paused)
    for run, latest in enumerate(stack.snapshot() if schedule.pause else []):
        fits[run].latest, fits[run].state = latest, stack.state(run)
    return fits


def fit_heads(
    network: Network,
    space: Subspace,
    schedule: Schedule,
    descents: Sequence[Descent],
    validation: Rows | None = None,
    *,
    priors: Sequence[Gaussian],
    objective: Objective,
    delta: float = 0.025,
) -> list[Fit]:
    """Learn narrowed posteriors of a linear head, one after another. One that paused must start again."""
    numbered, fits = Rows(torch.arange(len(space.rest), device=network.device), space.rows.y), []
    for prior, descent in zip(priors, descents, strict=True):
        stack = HeadStack(network, space, prior, descent, objective, schedule)
        judge = _judge(network, validation, [prior], schedule.seed, delta) if validation else None
        fits += train(stack, numbered, schedule, "posterior", judge, _VALIDATE_EVERY)
        if schedule.pause and not fits[-1].failure:
            [fits[-1].latest] = stack.snapshot()
    return fits


def certify(
    sampler: Sampler,
    posterior: Gaussian,
    prior: Gaussian,
    rows: Rows,
    *,
    draws: int,
    seed: int,
    delta: float = 0.025,
    delta_mc: float = 0.01,
    stream: str = "certificate",
) -> Certificate:
    """Gather the evidence, from at least `draws` predictions on rows that the prior has not seen."""
    kl = posterior.kl(prior)
    n_cert = len(rows.y)
    errors, made = sampler.errors(posterior, rows, math.ceil(draws / n_cert), seed, stream)
    return Certificate(errors=errors, draws=made, n_cert=n_cert, kl=kl, delta=delta, delta_mc=delta_mc)


def _judge(network: Network, rows: Rows, priors: Sequence[Gaussian], seed: int, delta: float) -> Judge:
    sampler = Sampler(network, rows.x[0])

    def bound(run: int, weights: Gaussian) -> float:
        stream = "posterior validation"
        return float(
            certify(sampler, weights, priors[run], rows, draws=1, seed=seed, delta=delta, stream=stream)
        )

    return bound
