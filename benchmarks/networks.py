"""The suites for networks: a posterior step, a certificate, and what E1 would cost without our fast paths."""

import statistics
from collections.abc import Iterator
from functools import partial

import torch

from benchmarks import network_contenders as contenders
from benchmarks.contest import Timing, contest
from benchmarks.figures import Figure, check_same_error, check_same_move
from benchmarks.network_contenders import Work
from benchmarks.setup import Setup, version
from boundlab.models.pnn.architectures import cnn4, initialise
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.prior import fit_prior_means
from boundlab.models.pnn.schedule import Schedule
from study.data.sources import Sources
from study.families.pnn import costs
from study.families.pnn.problem import RunInputs
from study.families.pnn.settings import PNNSettings

_OURS, _PLAIN, _RIVAL = "ours", "our plain reference", "bayesian-torch"
_TORCH, _BARE = "ours with no C compiler", "the bare dense products"
_LAYERS = "the bare convolutions and products"
_DRAWS = 150_000


def steps(setup: Setup) -> Iterator[Figure]:
    """Time a run's step in a study's stack."""
    images, table = ("digits", "digits") if setup.quick else ("mnist", "spambase")
    for work, name, least, most in [
        (_e1_work(setup), images, 4, 1.7),
        (_e1_work(setup, dense=True), f"{images} with noise added", 4, 1.7),
        (_work(setup, table, 4, False, prior_epochs=3), table, 5, None),
    ]:
        others = {_TORCH: partial(contenders.stacked_steps, work, False)} if setup.device == "cpu" else {}
        ours = {_OURS: partial(contenders.stacked_steps, work), **others}
        baselines = _step_baselines(work) | {_BARE: partial(contenders.bare_products, work)}
        timings = contest(ours | baselines, 1 if setup.quick else 7)
        for other in timings.keys() - {_OURS, _BARE}:
            check_same_move(timings[_OURS].answer, timings[other].answer, other)
        each = {
            other: [s / work.steps / (work.stack if other in ours else 1) for s in timing.seconds]
            for other, timing in timings.items()
        }
        layers = [layer.weight.shape for layer in work.module if hasattr(layer, "weight")]
        widths = "-".join(map(str, [layers[0][1], *(shape[0] for shape in layers)]))
        for other in list(timings)[1:]:
            yield Figure(
                f"a step, {widths}, {name}, {work.stack} stacked",
                other,
                each[_OURS],
                each[other],
                (timings[_OURS].gib, timings[other].gib),
                least=least if other == (_RIVAL if _RIVAL in timings else _PLAIN) else None,
                most=most if other == _BARE else None,
            )


def convolutions(setup: Setup) -> Iterator[Figure]:
    """Time a posterior step of CNN4, on random images of MNIST's size."""
    side, steps = (8, 1) if setup.quick else (28, 4)
    source, module = torch.Generator().manual_seed(0), initialise(cnn4((1, side, side), 10), 0)
    rows = Rows(torch.randn(250, side**2, generator=source), torch.randint(10, (250,), generator=source))
    work = Work(module, Network(module).initial.with_scale(0.03), rows, rows, 1, steps, setup.device)
    ways = {_OURS: partial(contenders.stacked_steps, work), _LAYERS: partial(contenders.bare_layers, work)}
    timings = contest(ways | _step_baselines(work), 1 if setup.quick else 7)
    each = {name: [seconds / steps for seconds in timing.seconds] for name, timing in timings.items()}
    for other in list(timings)[1:]:
        if other != _LAYERS:
            check_same_move(timings[_OURS].answer, timings[other].answer, other)
        yield Figure(
            "a step of CNN4", other, each[_OURS], each[other], most=1.3 if other == _LAYERS else None
        )


def own(setup: Setup) -> Iterator[Figure]:
    """Time a user's network of the FCN's shape, and one that is not recognised as a dense chain."""
    work = _e1_work(setup)
    ways = {
        "the built-in FCN on torch's stacked path": partial(contenders.stacked_steps, work, False),
        "the built-in FCN on the compiled step": partial(contenders.stacked_steps, work),
    }
    users = {
        "a user's FCN": partial(contenders.own_steps, work, True),
        "a user's FCN with no C compiler": partial(contenders.own_steps, work, True, False),
        "a user's FCN through autograd": partial(contenders.own_steps, work, False),
    }
    timings = contest(ways | users, 1 if setup.quick else 5)
    each = {name: [s / work.steps / work.stack for s in timing.seconds] for name, timing in timings.items()}
    for user in users:
        for way, most in zip(ways, (1.5, None), strict=True):
            check_same_move(timings[user].answer, timings[way].answer, way)
            yield Figure(f"a step of {user}", way, each[user], each[way], most=most)


def certificates(setup: Setup) -> Iterator[Figure]:
    """Time 150,000 draws. Whole networks are timed on a sample, and the faster way of drawing them counts."""
    rounds, networks = (1, 20) if setup.quick else (5, 100)
    for architecture, parts, least in [("fcn", 1, 2000), ("cnn4", 5, 500)]:
        work = _e1_work(setup, architecture=architecture)
        parts *= 1 + 49 * setup.quick
        ours = partial(contenders.draws_by_row, work, _DRAWS // parts)
        timings = contest({_OURS: ours} | _draw_baselines(work, networks), rounds)
        mine, rows = timings.pop(_OURS), len(work.certification.y)
        for name, timing in timings.items():
            check_same_error(mine.answers[1:], timing.answers, rounds * _DRAWS // parts, name)
        name, theirs = min(timings.items(), key=lambda pair: statistics.median(pair[1].seconds))
        yield Figure(
            f"a certificate, m = {_DRAWS:,}, {rows:,} rows, {architecture.upper()}",
            f"whole networks by {name}, from {sum(map(len, theirs.answers[1:]))}",
            [parts * seconds for seconds in mine.seconds],
            _for_all_draws(theirs),
            (mine.gib, theirs.gib),
            least=least,
        )


def baseline_of_a_run(setup: Setup) -> tuple[list[float], float]:
    """Return, round by round, the seconds for one run of E1 by the faster baseline, and its peak memory.

    It learns a prior and a posterior and draws the certificate's networks. Its test errors are left out.
    """
    work, rounds = _e1_work(setup), 1 if setup.quick else 5
    prior, posterior, draws = (
        min(contest(ways, rounds).values(), key=lambda timing: statistics.median(timing.seconds))
        for ways in (
            {_PLAIN: partial(contenders.plain_prior_steps, work)},
            _step_baselines(work),
            _draw_baselines(work, 100),
        )
    )
    parts = zip(prior.seconds, posterior.seconds, _for_all_draws(draws), strict=True)
    # Both fits take 100 epochs, the prior's on half of the rows.
    return [100 / work.epochs * (first / 2 + second) + third for first, second, third in parts], draws.gib


def _work(setup: Setup, data: str, epochs: int, dense: bool, **chosen: object) -> Work:
    """Make it on the CPU. With `dense`, a little noise leaves no input at its usual value."""
    settings = PNNSettings.model_validate(chosen)
    problem = RunInputs(Sources(setup.data).load(data), settings, "cpu")
    network, split = problem.network, problem.split
    learning = Schedule(settings.prior_epochs, 0)
    [fit] = fit_prior_means(network, problem.rows(split.prior), learning, [contenders.DESCENT])
    train, cost = problem.rows(split.train), costs.posterior(problem.dataset.description, settings)
    train.x.add_(torch.randn(train.x.shape, generator=torch.Generator().manual_seed(0)), alpha=dense / 100)
    prior, stack = fit.weights.with_scale(0.03), cost.batch if setup.device == "cpu" else cost.gpu_batch
    return Work(network.module, prior, train, problem.rows(split.certification), stack, epochs, setup.device)


def _e1_work(setup: Setup, *, dense: bool = False, architecture: str = "fcn") -> Work:
    data, share = ("digits", 0.5) if setup.quick else ("mnist", 0.1)
    epochs = 10 if architecture == "fcn" else 1
    return _work(setup, data, 2, dense, train_fraction=share, architecture=architecture, prior_epochs=epochs)


def _step_baselines(work: Work) -> dict[str, partial]:
    rival = {_RIVAL: partial(contenders.rival_steps, work)} if version(_RIVAL) else {}
    return rival | {_PLAIN: partial(contenders.plain_steps, work)}


def _draw_baselines(work: Work, networks: int) -> dict[str, partial]:
    rival = {_RIVAL: partial(contenders.rival_draws, work, networks)} if version(_RIVAL) else {}
    return rival | {_PLAIN: partial(contenders.plain_draws, work, networks)}


def _for_all_draws(timing: Timing) -> list[float]:
    return [seconds * _DRAWS / len(timing.answers[1]) for seconds in timing.seconds]
