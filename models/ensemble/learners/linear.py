"""Logistic regression, on the inputs or on their ranks.

It is stored as a dense network with no hidden layer.
"""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from boundlab.models.ensemble.learners import Learner, Lesson, Problem, Settings, dense
from boundlab.models.sampler import Range, Space
from boundlab.models.serialization import Stored
from boundlab.models.serialization.dense import Dense

_STEPS = 150
_MOST_RANKED = 500  # inputs


def _space(problem: Problem) -> Space:
    features = ("standard", *["ranks"] * (problem.inputs <= _MOST_RANKED))
    views: Space = {"reads": problem.views} if problem.views else {}
    return {"features": features, "looseness": Range.of(1e-3, 30.0), **views} if problem.linear else {}


def _starts(problem: Problem) -> list[dict[str, Any]]:
    if problem.views:
        return [{"features": "standard", "looseness": 0.3, "reads": view} for view in problem.views]
    second = "ranks" if problem.inputs <= _MOST_RANKED else "standard"
    return [{"features": "standard", "looseness": 0.3}, {"features": second, "looseness": 0.05}]


def _seconds(settings: Settings, problem: Problem, rows: int) -> float:
    return _STEPS * (2e-4 + rows * (1e-7 + 3e-10 * len(problem.read_by(settings)) * problem.classes))


def _fit(settings: Settings, lesson: Lesson) -> Stored:
    (x, y), classes = (part.cpu() for part in lesson.rows), lesson.problem.classes
    pieces = dense.pieces(x, dense.RANK_BINS * (settings["features"] == "ranks"))
    layout = {"features": settings["features"], "width": 0, "depth": 0, "classes": classes}
    layout |= {"inputs": x.shape[1], "pieces": len(pieces["low"])}
    module = Dense(**layout)
    module.load_state_dict(pieces, strict=False)
    weight, bias = np.zeros((classes, x.shape[1])), np.full(classes, -30.0)
    bias[y.unique()] = 0
    if len(y.unique()) > 1:
        read = lesson.problem.read_by(settings)
        encoded = torch.cat([module.encode(block)[:, read] for block in x.split(256)]).numpy()
        model = LogisticRegression(C=settings["looseness"], max_iter=max(20, round(_STEPS * lesson.effort)))
        with warnings.catch_warnings(action="ignore"):  # that it stopped early, which the validation judges
            model.fit(csr_array(encoded) if (encoded == 0).mean() > 0.9 else encoded, y.numpy())
        scored = model.classes_[-len(model.coef_) :]  # of two classes, the first stays at 0
        weight[np.ix_(scored, read)], bias[scored] = model.coef_, model.intercept_
    module.layers[-1].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return Stored.of("dense", layout, module)


LEARNER = Learner(_space, _starts, _seconds, _fit, varies=False)
