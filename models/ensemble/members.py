"""Learning one member, and asking it. `try_recipe` and `learn_member` are what workers run."""

import bisect
import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from boundlab.models.ensemble.learners import (
    Learner,
    Lesson,
    Schema,
    convolutional,
    dense,
    linear,
    own,
    trees,
)
from boundlab.models.ensemble.search_space import Recipe
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.randomness import seeded
from boundlab.models.serialization import Stored
from boundlab.models.stochastic.predictor import log_probabilities
from boundlab.models.streams import stream_seed

FOLDS = 4
_VALIDATION_ROWS = 4000  # folds are scored until they hold this many
_MOST_VALIDATION_ROWS = 20_000

LEARNERS: dict[str, Learner] = {
    "convolutional": convolutional.LEARNER,
    "linear": linear.LEARNER,
    "boosting": trees.BOOSTING,
    "dense": dense.LEARNER,
    "forest": trees.FOREST,
    "own": own.LEARNER,
}


@dataclass(frozen=True)
class Tried:
    """A recipe's log-probabilities for the validation rows, each from a fit that did not see that row."""

    answers: Tensor
    seconds: float
    device: str


def folds(rows: int, cuts: Sequence[int] = ()) -> list[slice]:
    """Return the validation rows of each fold. Together they are the first of the shuffled rows."""
    size = min(_MOST_VALIDATION_ROWS, max(1, rows // FOLDS))
    count = min(FOLDS, rows // size, -(-_VALIDATION_ROWS // size))
    ends = [fold * size for fold in range(1, count + 1)]
    if cuts:
        ends = sorted({cuts[min(bisect.bisect_left(cuts, end), len(cuts) - 1)] for end in ends})
    return list(map(slice, [0, *ends], ends))


def try_recipe(
    recipe: Recipe, schema: Schema, rows: Rows, effort: float, share: float, seed: int, device: str
) -> Tried:
    """Cross-validate a recipe. Each fit takes only `share` of the rows outside its fold."""
    started, answers = time.monotonic(), []
    for number, fold in enumerate(folds(len(rows.y), schema.cuts)):
        outside = torch.cat([torch.arange(fold.stop, len(rows.y)), torch.arange(fold.start)])
        outside = outside[: max(2, round(share * len(outside)))]
        learning = Rows(rows.x[outside], rows.y[outside])
        member = learn_member(recipe, schema, learning, effort, stream_seed(seed, f"fold {number}"), device)
        answers.append(_ask(member.build(), rows.x[fold], device))
    return Tried(torch.cat(answers), time.monotonic() - started, device)


def learn_member(recipe: Recipe, schema: Schema, rows: Rows, effort: float, seed: int, device: str) -> Stored:
    """Fit a recipe to the rows."""
    rows = Rows(rows.x.to(device), rows.y.to(device))
    with seeded(seed, "member", rows.x.device), torch.enable_grad():
        return LEARNERS[recipe.kind].fit(recipe.settings, Lesson(schema, rows, effort, seed))


def _ask(module: nn.Module, x: Tensor, device: str) -> Tensor:
    module.to(device)
    return torch.cat([log_probabilities(module, block.to(device)).cpu() for block in x.split(512)])
