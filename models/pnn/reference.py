"""One run at a time, with autograd, `torch.optim` and whole-network draws. The fast paths must agree."""

import copy

import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import cross_entropy, softplus

from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Objective, Rows
from boundlab.models.pnn.randomness import generator, seeded
from boundlab.models.pnn.schedule import Descent, Schedule


def fit_mean(module: nn.Module, rows: Rows, schedule: Schedule, descent: Descent) -> Gaussian:
    """Learn a prior's mean by cross-entropy."""
    module = copy.deepcopy(module).train()
    optimiser = torch.optim.SGD(module.parameters(), descent.lr, descent.momentum)
    with seeded(schedule.seed, "prior layers", rows.x.device):
        for epoch in range(1, schedule.epochs + 1):
            for x, y, other, share in schedule.batches(rows, "prior", epoch):
                logits = module(x)
                loss = share * cross_entropy(logits, y)
                if other is not None:
                    loss = loss + (1 - share) * cross_entropy(logits, other)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
    return Network(module, rows.x.device).initial


def fit_distribution(
    network: Network,
    rows: Rows,
    schedule: Schedule,
    descent: Descent,
    *,
    start: Gaussian,
    anchor: Gaussian,
    objective: Objective,
    phase: str = "posterior",
) -> Gaussian:
    """Learn a Gaussian from `start`, with its KL taken against `anchor`."""
    mean = start.mean.clone().requires_grad_()
    rho = start.scale.expm1().log().requires_grad_()
    optimiser = torch.optim.SGD([mean, rho], descent.lr, descent.momentum)
    source = generator(schedule.seed, f"{phase} noise", network.device)
    for epoch in range(1, schedule.epochs + 1):
        for batch in schedule.batches(rows, phase, epoch):
            scale = softplus(rho)
            weights = mean + scale * torch.empty_like(mean).normal_(generator=source)
            logits = network(network.named(weights), start.buffers, batch.x)
            kl = kl_divergence(Normal(mean, scale), Normal(anchor.mean, anchor.scale)).sum()
            optimiser.zero_grad()
            objective(batch, logits.mT[None], descent.kl_weight * kl, len(rows.y)).backward()
            optimiser.step()
    return Gaussian(mean.detach(), softplus(rho).detach(), start.buffers)


@torch.no_grad()
def whole_network_logits(
    network: Network, weights: Gaussian, x: torch.Tensor, networks: int, seed: int
) -> torch.Tensor:
    """Draw whole networks and run each over every row. The shape is (networks, rows, classes)."""
    source = generator(seed, "whole networks", network.device)
    draws = (weights.draw(source) for _ in range(networks))
    return torch.stack([network(network.named(draw), weights.buffers, x) for draw in draws])
