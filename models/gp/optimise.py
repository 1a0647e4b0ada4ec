"""Maximising an objective over torch parameters, and surviving the points where it cannot be evaluated."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

_PATIENCE = 5
_RESTARTS = 3
_ADAM_RATE = 0.1


class Stop(StrEnum):
    CONVERGED = "converged"
    ITERATIONS = "reached max_iter"
    TIME = "reached max_time"
    LINE_SEARCH = "the line search found no better point"
    NUMERICAL = "the objective could not be evaluated beyond this point"


class _Halt(Exception):
    """Leaves SciPy's loop from inside an evaluation or a callback."""


class Optimiser:
    """One maximisation. Whatever stops it, the parameters end at the best point that it evaluated.

    `objective` is in nats per row. `on_iteration` gets its value after each accepted step, and `exhausted`
    says whether the iterations or the time have run out.
    """

    def __init__(
        self,
        objective: Callable[[], Tensor],
        parameters: Sequence[Tensor],
        on_iteration: Callable[[float], None],
        exhausted: Callable[[], Stop | None],
    ) -> None:
        self._objective, self._parameters = objective, parameters
        self._on_iteration, self._exhausted = on_iteration, exhausted
        self.first = self.best = -math.inf
        self._best_point = self._point()
        self._failed = False

    def lbfgs(self, floors: dict[Tensor, float], tolerance: float) -> Stop:
        """Run L-BFGS-B until five iterations together gain less than `tolerance`.

        A failed line search restarts from the best point, with the curvature history cleared.
        """
        limits = [(floors.get(p), None) for p in self._parameters for _ in range(p.numel())]
        values: list[float] = []

        def iterated(_: np.ndarray) -> None:
            values.append(self._latest)
            self._on_iteration(self._latest)
            if len(values) > _PATIENCE and values[-1] - values[-1 - _PATIENCE] < tolerance:
                raise _Halt(Stop.NUMERICAL if self._failed else Stop.CONVERGED)
            self._failed = False

        try:
            for _ in range(1 + _RESTARTS):
                before = self.best
                options = {"maxiter": 10**9, "maxfun": 10**9, "maxcor": 30, "maxls": 10, "gtol": 1e-7}
                result = minimize(
                    self._loss,
                    self._best_point,
                    jac=True,
                    method="L-BFGS-B",
                    bounds=limits,
                    callback=iterated,
                    options=options,
                )
                if result.success and not self._failed:
                    return Stop.CONVERGED
                if not self.best > max(before, self.first) + tolerance:
                    break
            return Stop.NUMERICAL if self._failed else Stop.LINE_SEARCH
        except _Halt as halt:
            return halt.args[0]
        finally:
            self._move_to(self._best_point)

    def adam(self, floors: dict[Tensor, float]) -> Stop:
        """Run Adam to the end of its iterations: a stochastic objective defeats a line search.

        It ends at the last point that could be evaluated, as the best of many noisy values is only lucky.
        """
        optimiser = torch.optim.Adam(self._parameters, lr=_ADAM_RATE, maximize=True)
        last = self._point()
        while not (stop := self._exhausted()):
            if (value := self._evaluate()) is None:
                self._move_to(last)
                return Stop.NUMERICAL
            last = self._point()
            self._on_iteration(value)
            optimiser.step()
            for parameter, floor in floors.items():
                parameter.data.clamp_(min=floor)
        self._move_to(last)
        return stop

    def _loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if stop := self._exhausted():
            raise _Halt(stop)
        self._move_to(point)
        if (value := self._evaluate()) is None:
            self._failed = True
            if self.best == -math.inf:
                raise _Halt(Stop.NUMERICAL)
            # A finite penalty makes the line search step back. An infinite one would end it.
            return 1 + abs(self.first) - self.first, np.zeros_like(point)
        self._latest = value
        if self.first == -math.inf:
            self.first = value
        if value > self.best:
            self.best, self._best_point = value, point.copy()
        return -value, -_flatten([p.grad if p.grad is not None else 0 * p for p in self._parameters])

    def _evaluate(self) -> float | None:
        """Return the objective and leave its gradient in the parameters, or None if either fails."""
        for parameter in self._parameters:
            parameter.grad = None
        try:
            value = self._objective()
            value.backward()
        except torch.linalg.LinAlgError:
            return None
        results = [value, *(p.grad for p in self._parameters if p.grad is not None)]
        return value.item() if all(result.isfinite().all() for result in results) else None

    def _point(self) -> np.ndarray:
        return _flatten(self._parameters)

    def _move_to(self, point: np.ndarray) -> None:
        parts = torch.tensor(point).split([p.numel() for p in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.data.copy_(part.view_as(parameter))


def _flatten(tensors: Sequence[Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).cpu().numpy()
