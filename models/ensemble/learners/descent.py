"""How every network member learns: AdamW on smoothed labels, with a rate that warms up and then decays."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from boundlab.models.ensemble.learners import Lesson, Settings
from boundlab.models.pnn.network import DivergedError
from boundlab.models.pnn.objectives import Rows
from boundlab.models.sampler import Range, Space

SPACE: Space = {"weight_decay": Range.of(1e-3, 1.0), "label_smoothing": Range.of(0.0, 0.2)}

_WARM_UP = 0.15


def batch_size(rows: int, most: int) -> int:
    """Return a size that gives a small table enough steps."""
    return min(rows, max(32, min(most, rows // 16)))


def descend(
    module: nn.Module,
    rows: Rows,
    settings: Settings,
    lesson: Lesson,
    *,
    most_rows: int = 256,
    augment: Callable[[Tensor], Tensor] = lambda x: x,
) -> None:
    """Train the module in place. Random numbers come from torch's global generator."""
    learnt = [value for value in module.parameters() if value.requires_grad]
    groups = [
        {"params": [value for value in learnt if value.dim() > 1], "weight_decay": settings["weight_decay"]},
        {"params": [value for value in learnt if value.dim() <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    size = batch_size(len(rows.y), most_rows)
    per_epoch = len(rows.y) // size  # whole batches only: BatchNorm cannot learn from one row
    steps = math.ceil(settings["epochs"] * lesson.effort * per_epoch) if learnt else 0
    module.train()
    for step in range(steps):
        if step % per_epoch == 0:
            batches = torch.randperm(len(rows.y), device=rows.y.device).split(size)
        done = (step + 0.5) / steps
        for group in optimiser.param_groups:
            group["lr"] = settings["lr"] * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        batch = batches[step % per_epoch]
        logits = module(augment(rows.x.index_select(0, batch)))
        optimiser.zero_grad()
        cross_entropy(logits, rows.y[batch], label_smoothing=settings["label_smoothing"]).backward()
        optimiser.step()
    module.eval()
    if not all(value.isfinite().all() for value in learnt):
        raise DivergedError("its weights are not finite")
