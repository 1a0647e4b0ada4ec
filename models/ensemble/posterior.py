"""Learning the vote's posterior from all training rows, by descending the certificate itself."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from boundlab.bounds.gaussian import gaussian_kl
from boundlab.models.pnn.network import Gaussian
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.randomness import generator

_STEPS = 120
_BATCH = 2048
_LOOKS = 4
_RATE = 0.05
# The members have learnt the prior's rows, and so look better on them than they are.
_PRIOR_ROW_WEIGHT = 0.1


def fit_posterior(
    prior: Gaussian, rows: Rows, seen: int, price: float, seed: int, bound: Callable[[Gaussian], float]
) -> Gaussian:
    """Minimise `price` x mistakes + KL, and return the best by `bound` of a few steps and the prior itself.

    The first `seen` rows are the prior's. The certificate holds for all posteriors at once, so that last
    choice is free as long as the final draws are fresh.
    """
    source = generator(seed, "posterior", prior.mean.device)
    # In units of the prior's scale, so that one rate suits every problem.
    point = torch.zeros(2, len(prior.mean), requires_grad=True)
    velocity, energy = torch.zeros_like(point), torch.zeros_like(point)
    per_epoch = math.ceil(len(rows.y) / _BATCH)
    steps = per_epoch * math.ceil(min(_STEPS, len(rows.y) / 4) / per_epoch)
    candidates = [prior]
    for step in range(steps):
        if step % per_epoch == 0:
            batches = torch.randperm(len(rows.y), generator=source).tensor_split(per_epoch)
        batch = batches[step % per_epoch]
        with torch.enable_grad():
            mean, scale = prior.mean + prior.scale * point[0], prior.scale * point[1].exp()
            mistakes = _mistakes(mean, scale, Rows(rows.x[batch], rows.y[batch]))
            weighted = per_epoch * (mistakes * torch.where(batch < seen, _PRIOR_ROW_WEIGHT, 1.0)).sum()
            objective = price * weighted + gaussian_kl(mean, scale, prior.mean, prior.scale)
            (gradient,) = torch.autograd.grad(objective, point)
        if not gradient.isfinite().all():
            break
        velocity.lerp_(gradient, 0.1)
        energy.lerp_(gradient.square(), 0.1)
        point.data -= _RATE * (1 - step / steps) * velocity / (energy.sqrt() + 1e-8)
        if (steps - 1 - step) % math.ceil(steps / _LOOKS) == 0:
            candidates.append(Gaussian(mean.detach(), scale.detach()))
    return min(candidates, key=bound)


def _mistakes(mean: Tensor, scale: Tensor, rows: Rows) -> Tensor:
    """Return the chance that each row's label loses to its nearest rival. Their margin is Gaussian."""
    members, everyone = rows.x.shape[1], torch.arange(len(rows.y))
    logits = mean[:members] @ rows.x + mean[members:]
    rival = logits.detach().scatter(1, rows.y[:, None], -torch.inf).argmax(1)
    gaps = rows.x[everyone, :, rows.y] - rows.x[everyone, :, rival]
    variance = gaps.square() @ scale[:members].square() + sum(
        scale[members + c] ** 2 for c in (rows.y, rival)
    )
    return torch.special.ndtr((logits[everyone, rival] - logits[everyone, rows.y]) / variance.sqrt())
