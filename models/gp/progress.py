"""The record of a fit, iteration by iteration, and its clock."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from boundlab.models.gp.objective import Conclusion
from boundlab.models.gp.scores import scores

_FIRST_CHECKPOINT = 4


def is_checkpoint(iteration: int) -> bool:
    return iteration >= _FIRST_CHECKPOINT and iteration.bit_count() == 1


class Progress:
    """With held-out rows, iterations 4, 8, 16, ... are also scored on them, while the clock stands still."""

    def __init__(self, held_out: tuple[Tensor, Tensor] | None) -> None:
        self.history: list[dict[str, Any]] = []
        self._held_out = held_out
        self._origin = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._origin

    def record(self, stage: str, objective: float, cg_steps: int, conclude: Callable[[], Conclusion]) -> None:
        entry = {"stage": stage, "seconds": self.seconds, "objective": objective, "cg_steps": cg_steps}
        self.history.append(entry)
        if self._held_out is not None and (stage == "final" or is_checkpoint(len(self.history))):
            paused = time.perf_counter()
            # A point that cannot be scored is left out: looking at held-out rows must not steer the fit.
            with suppress(torch.linalg.LinAlgError):
                conclusion, (x, y) = conclude(), self._held_out
                found = scores(*conclusion.posterior.predict(x, with_variance=True), y)
                entry.update(rmse=found["rmse"], nlpd=found["nlpd"], lml_lower=conclusion.lower)
            self._origin += time.perf_counter() - paused
