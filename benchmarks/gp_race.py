"""The suite for GPs: the time to come within 0.05 of the exact GP's NLPD.

Each contender is charged for one fit and one prediction, with the settings that prove to be its best.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import gp_contenders as contenders
from benchmarks.contest import alone
from benchmarks.figures import Figure, duration, line
from benchmarks.gp_contenders import Score, Table
from benchmarks.setup import Setup, version
from boundlab.models.errors import InputError
from study.data.sources import Sources

_MARGIN = 0.05
_EXACT_SECONDS = 600
_OUR_SECONDS = (6, 12, 24, 48, 72, 96, 144, 288)
_GPYTORCH_TARGET, _GPBOOST_TARGET = 5, 2
_GPBOOST_PATIENCE = 2  # times our time


class Result(NamedTuple):
    score: Score
    gib: float


Ladder = Iterable[Callable[[], Score]]
"""Fits that differ only in how long they train, the shortest first."""


def gp(setup: Setup) -> Iterator[Figure | str]:
    """Race on each table."""
    for name in setup.tables or ("pol", "kin40k"):
        table = _table(setup, name)
        exact = _exact(setup, name, table)
        work = f"GP, {name}, {len(table.y):,} rows"
        yield _told(work, "the exact GP", exact)
        yield from _race(setup, work, table, exact.score.nlpd + _MARGIN)


def _race(setup: Setup, work: str, table: Table, goal: float) -> Iterator[Figure | str]:
    # The exact GP has no noise guard, so ours goes without.
    fit = partial(contenders.ours, table, setup.device, method="neighbour", noise_guard=0)
    ours = earliest([[partial(fit, max_time=seconds) for seconds in _OUR_SECONDS]], goal, math.inf)
    yield _told(work, "ours", ours, goal)
    if ours.score.nlpd > goal:
        return

    def against(name: str, theirs: Result, **target: float) -> Iterator[Figure | str]:
        times, short = ([ours.score.seconds], [theirs.score.seconds]), theirs.score.nlpd > goal
        yield Figure(work, name, *times, (ours.gib, theirs.gib), unfinished=short, **target)
        yield _told(work, name, theirs, goal)

    for kind in ("exact", "iterative", "sparse"):
        limit = _GPYTORCH_TARGET * ours.score.seconds
        theirs = _measured(partial(contenders.gpytorch_until, table, setup.device, kind, goal, limit))
        yield from against(f"GPyTorch's {kind} GP", theirs, least=_GPYTORCH_TARGET)
    if version("gpboost"):
        ladders = [
            [partial(contenders.vecchia, table, goal, count, steps) for steps in (3, 6, 12, 24, 48, 1000)]
            for count in (10, 20, 40)
        ]
        theirs = earliest(ladders, goal, _GPBOOST_PATIENCE * ours.score.seconds)
        yield from against("GPBoost's Vecchia", theirs, most=_GPBOOST_TARGET)


def _measured(fit: Callable[[], Score]) -> Result:
    timing = alone(fit)
    return Result(timing.answer, timing.gib)


def earliest(
    ladders: Iterable[Ladder], goal: float, limit: float, measure: Callable[..., Result] = _measured
) -> Result:
    """Return the quickest fit that reaches the goal, or else the nearest to it.

    A ladder is left once it gets there, converges, or takes longer than `limit` or an earlier success.
    """
    results = []
    for ladder in ladders:
        for fit in ladder:
            results.append(result := measure(fit))
            if result.score.nlpd <= goal:
                limit = min(limit, result.score.seconds)
            if result.score.seconds >= limit or result.score.final:
                break
    return min(results, key=lambda result: (max(result.score.nlpd, goal), result.score.seconds))


def _table(setup: Setup, name: str) -> Table:
    dataset, (train, test) = Sources(setup.data).load(name), (60, 20) if setup.quick else (10_000, 2000)
    columns = pd.concat([dataset.inputs, dataset.target], axis=1).apply(pd.to_numeric, errors="coerce")
    values = columns.to_numpy(float)[np.random.default_rng(0).permutation(len(columns))[: train + test]]
    if len(values) < train + test or not np.isfinite(values).all():
        raise InputError(
            f"the gp suite needs {train + test:,} rows of numbers, and {name} does not have them."
        )
    if not (varies := np.ptp(values[:-test], axis=0) > 0)[-1] or varies.sum() < 2:
        raise InputError(
            f"the gp suite needs a target and an input that vary, and {name} does not have them."
        )
    values = values[:, varies]  # GPBoost refuses a constant column
    values = (values - values[:-test].mean(0)) / values[:-test].std(0)
    parts = values[:-test, :-1], values[:-test, -1], values[-test:, :-1], values[-test:, -1]
    return Table(*map(np.ascontiguousarray, parts))  # GPBoost silently misreads a strided array


def _exact(setup: Setup, name: str, table: Table) -> Result:
    """It costs more than the race, so it is kept with the suites' other work."""
    file = setup.work / f"exact-{name}-{len(table.y)}.json"
    if not file.exists():
        fit = partial(contenders.ours, table, setup.device, method="exact", tol=1e-3, max_time=_EXACT_SECONDS)
        result = _measured(fit)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(result))
    score, gib = json.loads(file.read_text())
    return Result(Score(*score), gib)


def _told(work: str, who: str, result: Result, goal: float = math.inf) -> str:
    score = result.score
    reached = f"NLPD {score.nlpd:.3f} in {duration(score.seconds)}" + ", short of the goal" * (
        score.nlpd > goal
    )
    return line(work, who, "", "", f"{reached}: {score.how}", f"{result.gib:.2f}", "")
