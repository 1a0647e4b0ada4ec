"""The suite for a GPU. It makes its own rows, and needs only torch, GPyTorch, scikit-learn and pandas."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks import network_contenders as contenders
from benchmarks.contest import Round, Timing, clock
from benchmarks.figures import DisagreementError, Figure, check_same_error, check_same_move, line
from benchmarks.network_contenders import DESCENT, Work
from benchmarks.setup import Setup
from boundlab.models.gp.blockwise import KernelMatrix, MemoryBudget
from boundlab.models.gp.kernels import named_kernel
from boundlab.models.gp.prior import Prior
from boundlab.models.pnn.architectures import cnn4, fcn, initialise
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.prior import fit_prior_means
from boundlab.models.pnn.schedule import Schedule

_DRAWS = 150_000
_STACKS = {"fcn": 216, "cnn4": 12}


def gpu(setup: Setup) -> Iterator[Figure | str]:
    """Check each result against the CPU's, and then time it beside its peers."""
    rounds = 1 if setup.quick else 3
    for architecture in _STACKS:
        work = _work(architecture, quick=setup.quick)
        _check_against_cpu(work)
        yield line(
            f"{architecture.upper()}: prior, posterior and error", "the CPU's", "agree", "", "", "", ""
        )
        yield _step(work, architecture, rounds)
        yield _certificate(work, architecture, rounds, 2000 if setup.quick else _DRAWS)
    yield from _product(300 if setup.quick else 20_000, rounds)


def _work(architecture: str, *, quick: bool) -> Work:
    """Take E1's sizes. Each class is a faint pattern in noise, so that some rows stay wrong."""
    side, count = (8, 500) if quick else (28, 6000)
    source = torch.Generator().manual_seed(0)
    y = torch.randint(10, (count,), generator=source)
    x = (
        torch.randn(count, side**2, generator=source)
        + 4 / side * torch.randn(10, side**2, generator=source)[y]
    )
    module = initialise(fcn(side**2, 10) if architecture == "fcn" else cnn4((1, side, side), 10), 0)
    half, stack = count // 2, 2 if quick else _STACKS[architecture]
    [fit] = fit_prior_means(Network(module), Rows(x[:half], y[:half]), Schedule(2, 0), [DESCENT])
    return Work(module, fit.weights.with_scale(0.03), Rows(x, y), Rows(x[half:], y[half:]), stack, 1, "cuda")


def _check_against_cpu(work: Work) -> None:
    """A prior's mean draws nothing, so it must be the same. The devices' random numbers differ."""
    priors, moves, errors, draws = [], [], [], 4 * len(work.certification.y)
    for each in (replace(work, device=device, stack=1) for device in ("cpu", "cuda")):
        network, placed = each.placed()
        [fit] = fit_prior_means(
            network, Rows(*(part[:500] for part in placed.train)), each.schedule, [DESCENT]
        )
        priors.append((fit.weights.mean - network.initial.mean).cpu().numpy())
        moves.append(np.linalg.norm(contenders.stacked_steps(each)(0)))
        errors.append(contenders.draws_by_row(each, draws)(1)[0])
    check_same_move(priors[1], priors[0], "the CPU")
    if not 0.5 < moves[1] / moves[0] < 2:
        raise DisagreementError(f"a posterior moves {moves[1] / moves[0]:.2f} times as far as on the CPU")
    if not abs(errors[1] - errors[0]) <= 5 * math.sqrt(sum(errors) / draws):
        raise DisagreementError(f"the sampled error is {errors[1]:.4f}, and on the CPU {errors[0]:.4f}")


def _step(work: Work, architecture: str, rounds: int) -> Figure:
    ours, plain = _in_turns([contenders.stacked_steps(work), contenders.plain_steps(work)], rounds)
    check_same_move(ours.answer, plain.answer, "our plain reference")
    return Figure(
        f"a step, {architecture.upper()}, {work.stack} stacked",
        "one run at a time",
        [seconds / work.steps / work.stack for seconds in ours.seconds],
        [seconds / work.steps for seconds in plain.seconds],
        least=20 if architecture == "fcn" else None,
    )


def _certificate(work: Work, architecture: str, rounds: int, draws: int) -> Figure:
    networks = max(10, draws // 1500)
    ours, plain = _in_turns(
        [contenders.draws_by_row(work, draws), contenders.plain_draws(work, networks)], rounds
    )
    check_same_error(ours.answers[1:], plain.answers, rounds * draws, "whole networks")
    theirs = [seconds * draws / networks for seconds in plain.seconds]
    name = f"a certificate, m = {draws:,}, {architecture.upper()}"
    return Figure(name, f"whole networks, from {rounds * networks}", ours.seconds, theirs)


def _product(rows: int, rounds: int) -> Iterator[Figure]:
    """Time Kv and its gradient. Ours keeps to blocks, and GPyTorch holds all of K."""
    table = torch.randn(rows, 9, generator=torch.Generator().manual_seed(0), dtype=torch.float64)

    def contender(device: str, *, ours: bool) -> Round:
        x, v = table[:, :-1].contiguous().to(device), table[:, -1].contiguous().to(device)
        prior = Prior(named_kernel("matern32", x.shape[1]), 0.1, 0).to(device)

        def play(_: int) -> torch.Tensor:
            if ours:
                matrix = KernelMatrix(prior, x, MemoryBudget(1024, x.device))
                found = matrix.differentiable(v, matrix.multiply(v))
            else:
                found = prior.kernel(x) @ v + prior.noise * v
            [gradient] = torch.autograd.grad(found @ v, prior.kernel.base_kernel.raw_lengthscale)
            return torch.cat([found.detach(), gradient.ravel()]).cpu()

        return play

    ours, *peers = _in_turns(
        [contender("cuda", ours=True), contender("cuda", ours=False), contender("cpu", ours=True)], rounds
    )
    for name, peer in zip(("GPyTorch on the GPU", "ours on the CPU"), peers, strict=True):
        if not torch.allclose(ours.answer, peer.answer, rtol=1e-6, atol=1e-6):
            raise DisagreementError(f"the product with K differs from that of {name}")
        yield Figure(f"Kv and its gradient, {rows:,} x 8", name, ours.seconds, peer.seconds)


def _in_turns(plays: list[Round], rounds: int) -> list[Timing]:
    """Like `contest`, but in one process, so that the contenders need not share out the GPU's memory."""
    timings = [Timing() for _ in plays]
    for number in range(rounds + 1):
        for play, timing in zip(plays, timings, strict=True):
            started = clock()
            timing.answers.append(play(number))
            timing.seconds += [clock() - started] if number else []
    return timings
