"""The user's own module. It learns from the weights that it came with, and is kept as its traced graph."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from boundlab.models.ensemble.learners import Learner, Lesson, OwnModel, Problem, Settings, descent
from boundlab.models.ensemble.learners.convolutional import warped
from boundlab.models.pnn.own_module import ModelError, adapted, clause
from boundlab.models.pnn.randomness import seeded
from boundlab.models.sampler import Range, Space
from boundlab.models.serialization import Stored
from boundlab.models.serialization.graph import trace


def prepare(source: nn.Module | Callable[..., nn.Module], problem: Problem, x: Tensor, seed: int) -> OwnModel:
    """Build the module, and check on a few prior rows `x` that it can learn, be traced and be stored."""
    with seeded(seed, "own model", x.device):
        module, flops = adapted(source, x, problem.classes, problem.image_shape)
        try:
            return OwnModel(module, flops, trace(module, x))
        except Exception as error:
            raise ModelError(
                f"it cannot be stored as a graph of tensor operations ({clause(error)})"
            ) from None


def _space(problem: Problem) -> Space:
    images: Space = {"warp": Range.of(0.0, 1.5), "flip": (False, True)} if problem.image_shape else {}
    units = ("standard", "raw", *["raw/255"] * bool(images))
    return {"units": units, "epochs": Range.of(2, 100), "lr": Range.of(1e-5, 2e-2), **descent.SPACE, **images}


def _starts(problem: Problem) -> list[dict[str, Any]]:
    usual: dict[str, Any] = {"weight_decay": 0.01, "label_smoothing": 0.05}
    usual |= {"warp": 0.5, "flip": False} if problem.image_shape else {}
    gentle = usual | {"epochs": 5, "lr": 1e-4}  # for pretrained weights, whose units we do not know
    units: Any = _space(problem)["units"]
    return [usual | {"units": "standard", "epochs": 40, "lr": 3e-3}, *(gentle | {"units": u} for u in units)]


def _seconds(settings: Settings, problem: Problem, rows: int) -> float:
    assert problem.own
    weights = sum(value.numel() for value in problem.own.module.parameters())
    step = 3e-4 + 1e-4 * len(list(problem.own.module.modules())) + 2e-9 * weights
    return settings["epochs"] * rows * (step / descent.batch_size(rows, 128) + 6e-11 * problem.own.flops)


def _fit(settings: Settings, lesson: Lesson) -> Stored:
    problem, own = lesson.problem, lesson.problem.own
    assert own
    module: Any = copy.deepcopy(own.module)
    if settings["units"] != "standard":
        unit = 255 if settings["units"] == "raw/255" else 1
        module.centre[: len(problem.centre)] = torch.tensor(problem.centre) / unit
        module.spread[: len(problem.spread)] = torch.tensor(problem.spread) / unit
    options: dict[str, Any] = {}
    if problem.image_shape:
        options["augment"] = partial(
            warped, shape=problem.image_shape, strength=settings["warp"], flip=settings["flip"]
        )
    descent.descend(module.to(lesson.rows.x.device), lesson.rows, settings, lesson, most_rows=128, **options)
    learnt = dict(module.named_parameters()) | dict(module.named_buffers())
    tensors = {
        slot: learnt[name].detach().cpu() if name in learnt else own.graph.tensors[slot]
        for slot, name in own.graph.layout["names"].items()
    }
    return Stored("graph", own.graph.layout, tensors)


LEARNER = Learner(_space, _starts, _seconds, _fit)
