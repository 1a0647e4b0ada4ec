"""Ending a fit, its bracket included, within a given time.

A bound holds for any hyperparameters and any solution, so training and conjugate gradients can stop at any
moment. The time for all that cannot is set aside beforehand.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from boundlab.models.gp.cost import Speed
from boundlab.models.gp.fused import Fused
from boundlab.models.gp.kernels import named_kernel
from boundlab.models.gp.matern import matern32
from boundlab.models.gp.methods import LARGE, LARGEST_EXACT_LML, METHODS, is_sampled, method_for
from boundlab.models.gp.tight import probe_count, worthwhile_steps
from boundlab.models.threads import keep_freed_memory

_FEWEST_ROWS = 2500  # below this, taking fewer rows saves seconds at most
_LEAST_SECONDS = 3.0  # for training and for the last solve, without which the model would be of no use
_MARGIN = 1.3
_TIGHT_STEPS = 6
_TERMS, _LARGE_TERMS = 3, 2  # of a sum of kernels


@dataclass(frozen=True)
class Plan:
    """How many rows to take, and the seconds after which training, and then every solve, stops."""

    method: str
    rows: int
    exact_lml: bool
    training: float | None = None
    solving: float = math.inf

    @classmethod
    def unhurried(cls, method: str, rows: int) -> "Plan":
        """Return the plan of a fit that has all the time that it wants."""
        return cls(method_for(method, rows), rows, rows <= LARGEST_EXACT_LML)


def plan_fit(speed: Speed, method: str, rows: int, test: int, seconds: float) -> Plan:
    """Take all rows if the time allows it. Otherwise take fewer, and no more test rows than those."""
    offered = rows
    while True:
        chosen, check = method_for(method, rows), _MARGIN * speed.bracket("exact", rows)
        exact_lml = rows <= _FEWEST_ROWS or (rows <= LARGEST_EXACT_LML and check < seconds / 4)
        after = _MARGIN * (test if rows == offered else min(test, rows)) * speed.prediction(chosen, rows)
        if chosen != "exact":
            after += (check if exact_lml else 0) + min(_TIGHT_STEPS, worthwhile_steps(rows)) * speed.product(
                rows, probe_count(rows)
            )
        setup, evaluation = speed.setup(chosen, rows), speed.evaluation(chosen, rows)
        solving = seconds - after - _MARGIN * (speed.bracket(chosen, rows) + evaluation / 2)
        # Once training is told to stop, a step ends, and the bracket makes its choices and its solve.
        ending = _MARGIN * max(setup, evaluation) + (chosen != "exact") * (setup + 20 * speed.product(rows))
        # The neighbour bound and the exact GP get most of the way in their cheap warm-up.
        least = 3 * speed.setup("neighbour", rows) if METHODS[chosen].settles_within else 10 * evaluation
        if is_sampled(chosen, rows):  # Its steps are short, and none is on the bound.
            solving += _MARGIN * evaluation / 2
            ending, least = _MARGIN * setup + 20 * speed.product(rows), speed.sampled_training(rows)
        if solving - ending >= least or rows <= _FEWEST_ROWS:
            training = max(_LEAST_SECONDS, solving - max(ending, _LEAST_SECONDS))
            return Plan(chosen, rows, exact_lml, training, training + max(ending, _LEAST_SECONDS))
        rows = max(_FEWEST_ROWS, round(0.95 * rows) // 100 * 100)


def measured_speed(rows: int, columns: int, *, sums: bool) -> Speed:
    """Time this machine by the wall clock, so that other work counts. `sums` of kernels cost more."""
    keep_freed_memory()  # as a long fit soon does
    random = torch.Generator().manual_seed(0)
    some, square = (torch.randn(362, n, generator=random, dtype=torch.float64) for n in (columns, 362))
    scales = some.new_full((1, columns), columns**0.5), some.new_ones(()), 1e-12
    # On many rows, one hiccup in these moments would cost the fit a good part of them.
    seconds = partial(_seconds, spells=1 if rows <= LARGE else 4)
    entry = seconds(lambda: matern32(some, some, *scales)) / 362**2
    multiply_add = seconds(lambda: square @ square) / 362**3
    if rows <= LARGE:
        return Speed(_TERMS * entry if sums else entry, multiply_add)
    many = torch.randn(4096, columns + 240, generator=random, dtype=torch.float64)
    terms = _LARGE_TERMS if sums else 1
    if not (matrix := Fused.of(named_kernel("matern32", columns), many[:, :columns])):
        return Speed(terms * entry, multiply_add)
    fused = seconds(lambda: matrix.multiply(many[:, 0])) / 4096**2
    added = max(0.0, seconds(lambda: matrix.multiply_many(many[:, columns:])) / 4096**2 - 2 * fused) / 240
    return Speed(terms * entry, multiply_add, fused=terms * fused, fused_add=added)


def _seconds(work: Callable[[], object], spells: int) -> float:
    """Return the mean time of a call, in the quickest of some short spells."""
    work()
    found = []
    for _ in range(spells):
        started, count = time.perf_counter(), 0
        while (spent := time.perf_counter() - started) < 0.15:
            work()
            count += 1
        found.append(spent / count)
    return min(found)
