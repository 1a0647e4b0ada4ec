"""Boosted trees and forests. scikit-learn grows them, and they are kept as plain arrays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier

from boundlab.models.ensemble.learners import Learner, Lesson, Problem, Settings
from boundlab.models.sampler import Range, Space
from boundlab.models.serialization import Stored

_FOREST_TREES = 200
_FOREST_NUMBERS = 4_000_000  # in all of a forest's leaves
_LEAST_TREES = 20  # below that, a shorter fit takes fewer rows
_MOST_BOOSTED_CLASSES = 30  # each needs trees of its own


class _Tree(NamedTuple):
    leaf: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    left: NDArray[Any]
    right: NDArray[Any]
    value: NDArray[Any]


def _boosting_space(problem: Problem) -> Space:
    has_many_pixels = problem.image_shape and problem.inputs > 256
    if problem.classes > _MOST_BOOSTED_CLASSES or has_many_pixels or problem.is_embedded:
        return {}
    return {
        "rounds": Range.of(50, 800),
        "rate": Range.of(0.02, 0.3),
        "leaves": Range.of(4, 256),
        "leaf_rows": Range.of(2, 50),
        "feature_share": Range.of(0.05, 1.0),
        "l2": Range.of(1e-3, 10.0),
    }


def _boosting_starts(problem: Problem) -> list[dict[str, Any]]:
    usual = {"leaf_rows": 10, "feature_share": min(1.0, max(0.05, 2 / math.sqrt(problem.inputs))), "l2": 0.1}
    return [
        usual | {"rounds": 200, "rate": 0.08, "leaves": 8},
        usual | {"rounds": 300, "rate": 0.08, "leaves": 96},
    ]


def _boosting_bins(problem: Problem) -> int:
    return min(255, max(15, 2**14 // problem.inputs))


def _boosting_seconds(settings: Settings, problem: Problem, rows: int) -> float:
    leaves = max(2, min(settings["leaves"], rows / settings["leaf_rows"] / 2))
    scans = 1 + math.log2(leaves) / 3
    leaf = 3e-5 + problem.inputs * _boosting_bins(problem) * (1e-9 + 6e-9 * settings["feature_share"])
    tree = 1.5e-4 + leaves * leaf + rows * scans * (1.5e-8 + 1e-9 * problem.inputs)
    return settings["rounds"] * (problem.classes if problem.classes > 2 else 1) * tree


def _boost(settings: Settings, lesson: Lesson) -> Stored:
    rounds, x, y = _shortened(settings["rounds"], lesson)
    if len(np.unique(y)) < 2:
        return _grow(_forest_starts(lesson.problem)[0], lesson)
    model = HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=min(0.3, settings["rate"] * settings["rounds"] / rounds),
        max_leaf_nodes=settings["leaves"],
        min_samples_leaf=min(settings["leaf_rows"], max(1, len(y) // 10)),
        max_features=settings["feature_share"],
        l2_regularization=settings["l2"],
        max_bins=_boosting_bins(lesson.problem),
        early_stopping=False,
        random_state=lesson.seed % 2**32,
    ).fit(x, y)
    fields = ("is_leaf", "feature_idx", "num_threshold", "left", "right")
    trees = [  # scikit-learn has no public view of these trees; a test holds our copy to its predictions
        _Tree(*(tree.nodes[name] for name in fields), tree.nodes["value"][:, None])  # type: ignore[call-arg]
        for of_round in model._predictors
        for tree in of_round
    ]
    scored = model.classes_[-model.n_trees_per_iteration_ :]  # of two classes, the first stays at 0
    base = np.full(lesson.problem.classes, -30.0)
    base[model.classes_] = 0
    base[scored] = model._baseline_prediction.ravel()
    return _stored(trees, scored, base, logarithm=False)


def _forest_space(problem: Problem) -> Space:
    if problem.is_embedded:
        return {}
    return {"cuts": ("best", "random"), "leaf_rows": Range.of(1, 16), "feature_power": Range.of(0.3, 0.9)}


def _forest_starts(problem: Problem) -> list[dict[str, Any]]:
    return [{"cuts": cuts, "leaf_rows": 1, "feature_power": 0.6} for cuts in ("best", "random")]


def _forest_seconds(settings: Settings, problem: Problem, rows: int) -> float:
    cut = {"best": 2e-9 * math.log2(rows + 1), "random": 9e-9}[settings["cuts"]]
    depth = math.log2(2 + rows / settings["leaf_rows"])
    return _FOREST_TREES * (6e-4 + rows * depth * cut * (1 + problem.inputs ** settings["feature_power"]))


def _grow(settings: Settings, lesson: Lesson) -> Stored:
    count, x, y = _shortened(min(_FOREST_TREES, max(_LEAST_TREES, len(lesson.rows.y))), lesson)
    most_leaves = max(2, _FOREST_NUMBERS // (2 * count * lesson.problem.classes))
    model = (RandomForestClassifier if settings["cuts"] == "best" else ExtraTreesClassifier)(
        count,
        min_samples_leaf=settings["leaf_rows"],
        max_features=max(1, round(x.shape[1] ** settings["feature_power"])),
        max_leaf_nodes=most_leaves if most_leaves < len(y) else None,
        random_state=lesson.seed % 2**32,
    ).fit(x, y)
    trees = [
        _Tree(
            t.children_left < 0,
            t.feature,
            t.threshold,
            t.children_left,
            t.children_right,
            t.value[:, 0] / count,
        )
        for t in (estimator.tree_ for estimator in model.estimators_)
    ]
    # No class is ruled out merely because no tree voted for it.
    return _stored(trees, model.classes_, np.full(lesson.problem.classes, 0.5 / count), logarithm=True)


def _shortened(trees: int, lesson: Lesson) -> tuple[int, NDArray[Any], NDArray[Any]]:
    kept = max(_LEAST_TREES, round(trees * lesson.effort))
    rows = max(1000, math.ceil(len(lesson.rows.y) * trees * lesson.effort / (kept - 0.5)))
    return kept, *(part[:rows].cpu().numpy() for part in lesson.rows)  # type: ignore[return-value]


def _stored(trees: Sequence[_Tree], scored: NDArray[Any], base: NDArray[Any], *, logarithm: bool) -> Stored:
    """Join the trees' nodes into one numbering, in which a leaf is its own child."""
    sizes = [len(tree.leaf) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    nodes = _Tree(*map(np.concatenate, zip(*trees, strict=True)))
    leaf = nodes.leaf.astype(bool)
    children = np.stack([nodes.left, nodes.right], 1) + np.repeat(roots, sizes)[:, None]
    # Inputs are float32, so rounding a threshold down to one keeps every comparison.
    threshold = nodes.threshold.astype(np.float32)
    threshold = np.where(threshold > nodes.threshold, np.nextafter(threshold, -np.inf), threshold)
    arrays: dict[str, NDArray[Any]] = {
        "roots": roots.astype(np.int32),
        "feature": np.where(leaf, 0, nodes.feature).astype(np.int32),
        "threshold": threshold,
        "child": np.where(leaf[:, None], np.arange(len(leaf))[:, None], children).astype(np.int32),
        "value": nodes.value.astype(np.float32),
        "scored": scored.astype(np.int64),
        "base": base.astype(np.float32),
    }
    shapes = {name: list(array.shape) for name, array in arrays.items()}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    return Stored("trees", {"shapes": shapes, "logarithm": logarithm}, tensors)


BOOSTING = Learner(_boosting_space, _boosting_starts, _boosting_seconds, _boost, varies=False)
FOREST = Learner(_forest_space, _forest_starts, _forest_seconds, _grow, varies=False)
