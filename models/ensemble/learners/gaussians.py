"""A Gaussian for each class, on a pretrained encoder's features.

It gains about as much as a search for the nearest rows would, and stores none of them.
"""

from typing import Any

import torch

from boundlab.models.ensemble.learners import Learner, Lesson, Problem, Settings
from boundlab.models.sampler import Range, Space
from boundlab.models.serialization import Stored

_ROWS_FOR_A_DIRECTION = 3  # as many directions as rows would give the rows away
_MOST_NUMBERS = 4_000_000  # in all directions
_LEAST_VARIANCE = 1e-6


def _features(problem: Problem) -> list[int]:
    return [place for place, origin in enumerate(problem.origins) if origin == "encoder"]


def _space(problem: Problem) -> Space:
    """`rounding` pulls a class's covariance to the common one, and `shared_rounding` that to a sphere."""
    space = {"directions": Range.of(4, 96), "rounding": Range.of(0.3, 30.0)}
    return space | {"shared_rounding": Range.of(0.1, 100.0)} if _features(problem) else {}


def _starts(problem: Problem) -> list[dict[str, Any]]:
    return [
        {"directions": 32, "rounding": 3.0, "shared_rounding": 3.0},
        {"directions": 16, "rounding": 1.0, "shared_rounding": 50.0},
    ]


def _seconds(settings: Settings, problem: Problem, rows: int) -> float:
    width = len(_features(problem))
    return 3e-10 * width * (width**2 + rows * (width + min(width, rows / problem.classes)))


def _fit(settings: Settings, lesson: Lesson) -> Stored:
    reads, classes = torch.tensor(_features(lesson.problem)), lesson.problem.classes
    x, y = lesson.rows.x.cpu()[:, reads], lesson.rows.y.cpu()
    counts, mean = torch.bincount(y, minlength=classes), x.mean(0)
    centres = x.new_zeros(classes, len(reads)).index_add_(0, y, x - mean) / counts.clamp(min=1)[:, None]
    x -= mean + centres[y]

    variances, axes = torch.linalg.eigh((x.T @ x).double() / len(x))
    variances = variances.clamp(min=_LEAST_VARIANCE)
    rounded = variances + settings["shared_rounding"] * variances.mean()
    whitening = (axes / (rounded * (variances / rounded).mean()).sqrt()).to(x.dtype)

    most = min(settings["directions"], len(reads), _MOST_NUMBERS // centres.numel())
    directions = x.new_zeros(classes, most, len(reads))
    for label, count in enumerate(counts.tolist()):
        if kept := min(most, count // _ROWS_FOR_A_DIRECTION):
            _, sizes, own = torch.linalg.svd(x[y == label] @ whitening, full_matrices=False)
            spread = sizes[:kept, None].square() / count
            directions[label, :kept] = own[:kept] * (spread / (spread + settings["rounding"])).sqrt()

    tensors = {"reads": reads, "mean": mean, "whitening": whitening.contiguous(), "directions": directions}
    tensors |= {"centres": centres @ whitening, "base": torch.where(counts > 0, 0.0, -1e3)}
    return Stored(
        "gaussians", {"shapes": {name: list(each.shape) for name, each in tensors.items()}}, tensors
    )


LEARNER = Learner(_space, _starts, _seconds, _fit, varies=False)
