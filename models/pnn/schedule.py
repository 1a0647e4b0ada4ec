"""How a run trains: what a stack of runs shares, and what each has for itself."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from boundlab.models.pnn.objectives import Minibatch, Rows
from boundlab.models.streams import stream_seed


@dataclass(frozen=True)
class Descent:
    """One run's SGD with momentum, or Adam with that first beta. `kl_weight` multiplies any KL."""

    lr: float
    momentum: float
    kl_weight: float = 1.0
    adam: bool = False


@dataclass(frozen=True)
class Schedule:
    """The minibatches, which the runs of a stack share. `mixup` is its alpha, or 0 for none.

    With `pause`, training ends after that epoch, in a state from which it can go on.
    """

    epochs: int
    seed: int
    batch_size: int = 250
    mixup: float = 0.0
    pause: int | None = None

    def batches(self, rows: Rows, phase: str, epoch: int) -> Iterator[Minibatch]:
        """Yield one epoch's batches: every row once, in an order that the seed decides."""
        source = np.random.default_rng(stream_seed(self.seed, f"{phase} batches {epoch}"))
        order = torch.from_numpy(source.permutation(len(rows.y))).to(rows.y.device)
        batches = list(order.split(self.batch_size))
        if len(batches) > 1 and len(batches[-1]) == 1:  # BatchNorm cannot learn from a lone row
            batches[-2:] = [torch.cat(batches[-2:])]
        for chosen in batches:
            x, y = rows.x.index_select(0, chosen), rows.y[chosen]
            if self.mixup:  # the batch is in random order, so a row's neighbour is a random partner
                share = float(source.beta(self.mixup, self.mixup))
                yield Minibatch(x.roll(1, 0).lerp(x, share), y, y.roll(1), share)
            else:
                yield Minibatch(x, y)
