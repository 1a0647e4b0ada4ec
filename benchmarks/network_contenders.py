"""The ways to take posterior steps and to draw predictions. Each function returns a contender's rounds."""

import math
import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import nn

from benchmarks.contest import Round
from boundlab.models.pnn import reference
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Quadratic, Rows
from boundlab.models.pnn.own_module import adapted, as_dense_chain
from boundlab.models.pnn.posterior import certify, fit_posteriors
from boundlab.models.pnn.randomness import generator
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.schedule import Descent, Schedule

DESCENT = Descent(0.005, 0.95)


@dataclass(frozen=True)
class Work:
    """A network, a briefly learnt prior, and a study's rows. `stack` is how many runs a study would stack."""

    module: nn.Module
    prior: Gaussian
    train: Rows
    certification: Rows
    stack: int
    epochs: int
    device: str

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.epochs, 0)

    @property
    def steps(self) -> int:
        """Those of one run in one round."""
        return self.epochs * math.ceil(len(self.train.y) / self.schedule.batch_size)

    def placed(self) -> tuple[Network, Self]:
        """Move it to its device."""
        to = self.device
        train, certification = (
            Rows(rows.x.to(to), rows.y.to(to)) for rows in (self.train, self.certification)
        )
        prior = Gaussian(self.prior.mean.to(to), self.prior.scale.to(to))
        return Network(self.module, to), replace(self, prior=prior, train=train, certification=certification)


def stacked_steps(work: Work, compiler: bool = True) -> Round:
    """Ours. Every contender at steps answers with how far the mean has moved."""
    if not compiler:
        os.environ["CC"] = "false"
    network, work = work.placed()
    descents, priors = [DESCENT] * work.stack, [work.prior] * work.stack

    def play(_: int) -> object:
        fits = fit_posteriors(
            network, work.train, work.schedule, descents, priors=priors, objective=Quadratic()
        )
        return (fits[-1].weights.mean - work.prior.mean).cpu().numpy()

    return play


class _UsersNetwork(nn.Module):
    def __init__(self, layers: list[nn.Linear]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers[:-1]:
            x = torch.relu(layer(x))
        return self.layers[-1](x)


def own_steps(work: Work, recognised: bool, compiler: bool = True) -> Round:
    """The same layers in a class of the user's."""
    module = _UsersNetwork([layer for layer in work.module if isinstance(layer, nn.Linear)])
    if recognised:
        x = work.train.x[:8]
        module = as_dense_chain(adapted(module, x, module.layers[-1].out_features, None)[0], x)
    return stacked_steps(replace(work, module=module), compiler)


def plain_steps(work: Work) -> Round:
    network, work = work.placed()
    prior, schedule = work.prior, work.schedule

    def play(_: int) -> object:
        fit = reference.fit_distribution(
            network, work.train, schedule, DESCENT, start=prior, anchor=prior, objective=Quadratic()
        )
        return (fit.mean - prior.mean).cpu().numpy()

    return play


def rival_steps(work: Work) -> Round:
    from benchmarks.bayesian_layers import Bayesian, given_noise

    network, work = work.placed()
    objective, schedule = Quadratic(), work.schedule

    def play(number: int) -> object:
        model, source = Bayesian(network, work.prior), generator(0, "posterior noise", network.device)
        optimiser = torch.optim.SGD(model.parameters(), DESCENT.lr, DESCENT.momentum)
        noise = torch.empty_like(work.prior.mean)
        for epoch in range(1, schedule.epochs + 1):
            for batch in schedule.batches(work.train, "posterior", epoch):
                with nullcontext() if number else given_noise(noise.normal_(generator=source)):
                    logits, kl = model(batch.x, with_kl=True)
                optimiser.zero_grad()
                objective(batch, logits.mT[None], kl, len(work.train.y)).backward()
                optimiser.step()
        return (model.mean() - work.prior.mean).cpu().numpy()

    return play


def bare_products(work: Work) -> Round:
    """The dense products of as many steps, into ready outputs, with everything in the cache."""
    network, rows = work.placed()[0], min(work.schedule.batch_size, len(work.train.y))
    products = []
    for depth, layer in enumerate(part for part in network.module if isinstance(part, nn.Linear)):
        weight = layer.weight.detach()
        signal, error = (torch.randn(size, rows, device=work.device) for size in weight.shape[::-1])
        pairs = [(weight, signal), (error, signal.T.contiguous()), *[(weight.T, error)] * bool(depth)]
        products += [(left, right, left @ right) for left, right in pairs]

    def play(_: int) -> None:
        for left, right, out in products * round(work.epochs * len(work.train.y) / rows):
            torch.mm(left, right, out=out)

    return play


def bare_layers(work: Work) -> Round:
    """The convolutions and products of as many steps, forward and back, with channels last."""
    network, work = work.placed()
    signal, calls = work.train.x[: work.schedule.batch_size], []
    for layer in network.module.to(memory_format=torch.channels_last):
        if isinstance(layer, nn.Linear | nn.Conv2d):
            given = signal.detach().requires_grad_(bool(calls))
            wanted = [layer.weight, given] if calls else [layer.weight]
            calls.append((layer, given, wanted, torch.randn_like(layer(given))))
        signal = layer(signal)

    def play(_: int) -> None:
        for layer, given, wanted, error in calls * work.steps:
            torch.autograd.grad(layer(given), wanted, error)

    return play


def plain_prior_steps(work: Work) -> Round:
    network, work = work.placed()
    return lambda _: reference.fit_mean(network.module, work.train, work.schedule, DESCENT) and None


def draws_by_row(work: Work, draws: int) -> Round:
    """Ours. Every contender at draws answers with error rates, which are independent."""
    network, work = work.placed()

    def play(number: int) -> list[float]:
        sampler = Sampler(network, work.certification.x[0])
        wanted = draws if number else 1
        evidence = certify(sampler, work.prior, work.prior, work.certification, draws=wanted, seed=number)
        return [evidence.errors / evidence.draws]

    return play


def plain_draws(work: Work, networks: int) -> Round:
    network, work = work.placed()
    x, y = work.certification
    # A convolution's outputs for all rows would not stay in a CPU's cache.
    blocks = x.split(50 if work.device == "cpu" and not isinstance(network.module[0], nn.Linear) else len(x))

    @torch.no_grad()
    def error() -> float:
        weights = network.named(torch.normal(work.prior.mean, work.prior.scale))
        return float((torch.cat([network(weights, {}, b).argmax(1) for b in blocks]) != y).float().mean())

    torch.manual_seed(1)
    return lambda number: [error() for _ in range(networks if number else 1)]


def rival_draws(work: Work, networks: int) -> Round:
    from benchmarks.bayesian_layers import Bayesian

    network, work = work.placed()
    model, (x, y) = Bayesian(network, work.prior), work.certification

    @torch.no_grad()
    def error() -> float:
        return float((model(x, with_kl=False)[0].argmax(1) != y).float().mean())

    torch.manual_seed(2)
    return lambda number: [error() for _ in range(networks if number else 1)]
