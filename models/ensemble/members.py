"""Learning one member, and asking it. `try_recipe` and `last_fit` are what workers run."""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from boundlab.models.ensemble.learners import (
    Learner,
    Lesson,
    Problem,
    convolutional,
    dense,
    gaussians,
    linear,
    own,
    trees,
)
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.randomness import seeded
from boundlab.models.serialization import Stored
from boundlab.models.steps import Output
from boundlab.models.stochastic.predictor import log_probabilities
from boundlab.models.streams import stream_seed

FOLDS = 4
_VALIDATION_ROWS = 4000  # folds are scored until they hold this many
_MOST_VALIDATION_ROWS = 20_000

LEARNERS: dict[str, Learner] = {
    "convolutional": convolutional.LEARNER,
    "linear": linear.LEARNER,
    "gaussians": gaussians.LEARNER,
    "boosting": trees.BOOSTING,
    "dense": dense.LEARNER,
    "forest": trees.FOREST,
    "own": own.LEARNER,
}


@dataclass(frozen=True)
class Recipe:
    """How to learn one member."""

    kind: str
    settings: Mapping[str, Any]


def folds(rows: int, cuts: Sequence[int] = ()) -> list[slice]:
    """Return the validation rows of each fold. Together they are the first of the shuffled rows."""
    size = min(_MOST_VALIDATION_ROWS, max(1, rows // FOLDS))
    count = min(FOLDS, rows // size, -(-_VALIDATION_ROWS // size))
    ends = [fold * size for fold in range(1, count + 1)]
    if cuts:
        ends = sorted({cuts[min(bisect.bisect_left(cuts, end), len(cuts) - 1)] for end in ends})
    return list(map(slice, [0, *ends], ends))


def try_recipe(
    recipe: Recipe, problem: Problem, rows: Rows, effort: float, share: float, seed: int, device: str
) -> Output:
    """Return the validation rows' log-probabilities, each from a fit to `share` of the other folds' rows."""
    answers = []
    for number, fold in enumerate(folds(len(rows.y), problem.cuts)):
        outside = torch.cat([torch.arange(fold.stop, len(rows.y)), torch.arange(fold.start)])
        outside = outside[: max(2, round(share * len(outside)))]
        learning = Rows(rows.x[outside], rows.y[outside])
        member = learn_member(recipe, problem, learning, effort, stream_seed(seed, f"fold {number}"), device)
        answers.append(_ask(member.build(), rows.x[fold], device))
    return Output(arrays={"answers": torch.cat(answers).numpy()})


def last_fit(recipe: Recipe, problem: Problem, rows: Rows, effort: float, seed: int, device: str) -> Output:
    """Learn a member, in the form in which `member_of` takes it."""
    member = learn_member(recipe, problem, rows, effort, seed, device)
    arrays = {name: tensor.numpy() for name, tensor in member.tensors.items()}
    return Output(arrays=arrays, notes={"kind": member.kind, "layout": member.layout})


def member_of(output: Output) -> Stored:
    """Return the member that `last_fit` learnt."""
    tensors = {name: torch.tensor(array) for name, array in sorted(output.arrays.items())}
    return Stored(output.notes["kind"], output.notes["layout"], tensors)


def learn_member(
    recipe: Recipe, problem: Problem, rows: Rows, effort: float, seed: int, device: str
) -> Stored:
    """Fit a recipe to the rows."""
    rows = Rows(rows.x.to(device), rows.y.to(device))
    with seeded(seed, "member", rows.x.device), torch.enable_grad():
        return LEARNERS[recipe.kind].fit(recipe.settings, Lesson(problem, rows, effort, seed))


def _ask(module: nn.Module, x: Tensor, device: str) -> Tensor:
    module.to(device)
    return torch.cat([log_probabilities(module, block.to(device)).cpu() for block in x.split(512)])
