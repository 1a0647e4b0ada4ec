"""Convolutional networks for images, which learn from randomly warped copies."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, interpolate

from boundlab.models.ensemble.learners import Learner, Lesson, Problem, Settings, descent
from boundlab.models.sampler import Range, Space
from boundlab.models.serialization import Stored
from boundlab.models.serialization.convolutional import Convolutional, convolutions

_BATCH = 128


def _space(problem: Problem) -> Space:
    if problem.image_shape is None or min(problem.image_shape[1:]) < 4:
        return {}
    return {
        "width": (16, 24, 32),
        "warp": Range.of(0.0, 1.5),
        "flip": (False, True),
        "epochs": Range.of(30, 80),
        "lr": Range.of(2e-3, 2e-2),
        **descent.SPACE,
    }


def _starts(problem: Problem) -> list[dict[str, Any]]:
    usual = {"width": 16, "epochs": 50, "lr": 8e-3, "weight_decay": 0.05, "label_smoothing": 0.1}
    return [usual | {"warp": 0.8, "flip": False}, usual | {"warp": 0.3, "flip": True}]


def _seconds(settings: Settings, problem: Problem, rows: int) -> float:
    assert problem.image_shape
    layers = convolutions(problem.image_shape, settings["width"])
    row = sum(c.pixels * c.outputs * (6e-11 * c.inputs * c.kernel**2 + 2e-9) for c in layers)
    steps = rows / descent.batch_size(rows, _BATCH)
    return settings["epochs"] * (steps * 1.5e-3 + rows * (row + 1.5e-8 * problem.inputs))


def _fit(settings: Settings, lesson: Lesson) -> Stored:
    shape = lesson.problem.image_shape
    layout = {"image_shape": shape, "width": settings["width"], "classes": lesson.problem.classes}
    module = Convolutional(**layout).to(lesson.rows.x.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    augment = partial(warped, shape=shape, strength=settings["warp"], flip=settings["flip"])
    descent.descend(module, lesson.rows, settings, lesson, most_rows=_BATCH, augment=augment)
    return Stored.of("convolutional", layout, module)


def warped(x: Tensor, shape: Any, strength: float, flip: bool) -> Tensor:
    """Turn, stretch, shear, shift and gently bend each flat image, and mirror half of them if `flip`."""
    images = x.unflatten(1, shape)
    turn, wide, tall, shear, right, down = strength * (2 * torch.rand(6, len(x), device=x.device) - 1)
    cos, sin = (turn * math.radians(14)).cos(), (turn * math.radians(14)).sin()
    wide, tall = (0.14 * wide).exp(), (0.14 * tall).exp()
    if flip:
        wide = wide * (2 * torch.randint_like(wide, 2) - 1)
    entries = [cos * wide, 0.12 * shear - sin * tall, 0.14 * right, sin * wide, cos * tall, 0.14 * down]
    grid = affine_grid(torch.stack(entries, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
    bend = 0.05 * strength * torch.randn(len(x), 2, 4, 4, device=x.device)
    grid += interpolate(bend, tuple(shape[1:]), mode="bilinear").permute(0, 2, 3, 1)
    return grid_sample(images, grid, padding_mode="border", align_corners=False).flatten(1)


LEARNER = Learner(_space, _starts, _seconds, _fit)
