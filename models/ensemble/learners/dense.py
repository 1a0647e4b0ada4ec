"""Dense networks on standardised inputs, on their ranks, or on piecewise-linear quantile features."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boundlab.models.ensemble.learners import Learner, Lesson, Problem, Settings, descent
from boundlab.models.pnn.objectives import Rows
from boundlab.models.sampler import Range, Space
from boundlab.models.serialization import Stored
from boundlab.models.serialization.dense import Dense

_MOST_PIECES = 2048
RANK_BINS = 12
_FIRST = "layers.1.weight"
_QUANTILE_ROWS = 20_000


def _space(problem: Problem) -> Space:
    views: Space = {"reads": problem.views} if problem.views else {}
    features = ("standard", "ranks", *["bins"] * (4 * problem.inputs <= _MOST_PIECES))
    return {
        **views,
        "features": features[:1] if problem.is_embedded or views else features,
        "bins": Range.of(4, 128),
        "width": Range.of(32, 384),
        "depth": (0, 1, 2, 3),
        "dropout": Range.of(0.0, 0.5),
        "input_dropout": Range.of(0.0, 0.5),
        "epochs": Range.of(8, 100),
        "lr": Range.of(3e-4, 1e-2),
        **descent.SPACE,
    }


def _starts(problem: Problem) -> list[dict[str, Any]]:
    usual: dict[str, Any] = {"bins": 24, "width": 160, "depth": 2, "dropout": 0.15, "input_dropout": 0.1}
    usual |= {"epochs": 30, "lr": 3e-3, "weight_decay": 0.05, "label_smoothing": 0.05}
    if problem.is_embedded or problem.views:
        usual |= {"features": "standard", "width": 384, "depth": 1, "dropout": 0.3, "input_dropout": 0.2}
        return [usual | {"reads": view} for view in problem.views[:2]] or [usual]
    finest = "bins" if 4 * problem.inputs <= _MOST_PIECES else "ranks"
    return [usual | {"features": finest}, usual | {"features": "standard"}]


def _bins(settings: Settings, problem: Problem) -> int:
    most = {"standard": 0, "ranks": RANK_BINS, "bins": min(settings["bins"], _MOST_PIECES // problem.inputs)}
    return most[settings["features"]]


def _seconds(settings: Settings, problem: Problem, rows: int) -> float:
    each = _bins(settings, problem) if settings["features"] == "bins" else 1
    sizes = [each * len(problem.read_by(settings)), *[settings["width"]] * settings["depth"], problem.classes]
    weights = sum(a * b for a, b in pairwise(sizes))
    steps = rows / descent.batch_size(rows, 256)
    epoch = steps * (4e-4 + 2e-9 * weights) + rows * (7e-11 * weights + 6e-9 * sum(sizes))
    return settings["epochs"] * epoch


def _fit(settings: Settings, lesson: Lesson) -> Stored:
    """Learn from the inputs that it reads, and give the others weights of 0."""
    (x, y), read = lesson.rows, lesson.problem.read_by(settings)
    if len(read) == x.shape[1]:
        return _fit_to_all(settings, lesson)
    narrow = _fit_to_all(settings, replace(lesson, rows=Rows(x[:, read], y)))
    first = narrow.tensors[_FIRST]
    weight = first.new_zeros(len(first), x.shape[1]).index_copy_(1, torch.tensor(read), first)
    tensors = narrow.tensors | {_FIRST: weight, "offset": first.new_zeros(x.shape[1])}
    return Stored("dense", narrow.layout | {"inputs": x.shape[1]}, tensors)


def _fit_to_all(settings: Settings, lesson: Lesson) -> Stored:
    x, y = lesson.rows
    cut = pieces(x, _bins(settings, lesson.problem))
    layout = {name: settings[name] for name in ("features", "width", "depth")}
    layout |= {"inputs": x.shape[1], "pieces": len(cut["low"]), "classes": lesson.problem.classes}
    module = Dense(**layout, dropout=settings["dropout"], input_dropout=settings["input_dropout"])
    module.load_state_dict(cut, strict=False)
    module.to(x.device)
    if settings["features"] == "bins":  # many times the size of the table, so made a batch at a time
        descent.descend(module, lesson.rows, settings, lesson)
    else:
        encoded = torch.cat([module.encode(block) for block in x.split(256)])
        descent.descend(module.layers, Rows(encoded, y), settings, lesson)
    return Stored.of("dense", layout, module)


def pieces(x: Tensor, bins: int) -> dict[str, Tensor]:
    """Cut each column at its quantiles. A piece's `mass` is its share of the rows."""
    x = x[:_QUANTILE_ROWS]
    ordered = np.sort(x.cpu().numpy().T)
    edges = ordered[:, np.linspace(0, len(x) - 1, bins + 1).round().astype(int)]
    pairs = zip(ordered, edges, strict=True)
    ranks = np.array([values.searchsorted(at) + values.searchsorted(at, "right") for values, at in pairs])
    column, place = np.nonzero(np.diff(edges) > 1e-6)
    low, high = edges[column, place], edges[column, place + 1]
    mass = np.diff(ranks)[column, place] / (2 * len(x))
    offset = -np.bincount(column, mass, x.shape[1]) / 2
    found = {"column": column, "low": low, "length": high - low, "mass": mass, "offset": offset}
    return {name: torch.from_numpy(value) for name, value in found.items()}


LEARNER = Learner(_space, _starts, _seconds, _fit)
