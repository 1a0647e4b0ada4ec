import json

import pytest
import torch
from torch import nn

from boundlab.models.ensemble.learners import Problem
from boundlab.models.ensemble.learners.own import prepare
from boundlab.models.ensemble.members import LEARNERS, Recipe, learn_member
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.own_module import ModelError
from boundlab.models.serialization import Stored

X = torch.randn(40, 16, generator=torch.Generator().manual_seed(0))


class Calling(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def residual(x, first, norm, last):
    y = torch.relu_(norm(first(x)))
    y += x
    return last(nn.functional.adaptive_avg_pool2d(nn.functional.max_pool2d(y, 2), 1).flatten(1))


MODULES = {
    "dense": lambda: nn.Sequential(
        nn.Linear(16, 8), nn.BatchNorm1d(8), nn.SiLU(), nn.Dropout(), nn.Linear(8, 3)
    ),
    "lazy": lambda: nn.Sequential(
        nn.Flatten(), nn.LazyLinear(8), nn.GELU(), nn.LayerNorm(8), nn.Linear(8, 3)
    ),
    "residual": lambda: Calling(residual, nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Linear(4, 3)),
    "attention": lambda: nn.Sequential(
        nn.Flatten(1, 2),
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        nn.Flatten(),
        nn.Linear(16, 3),
    ),
    "gru": lambda: Calling(
        lambda x, a, b: b(a(x[:, 0])[0][:, -1]), nn.GRU(4, 5, batch_first=True), nn.Linear(5, 3)
    ),
    "lstm": lambda: Calling(
        lambda x, a, b: b(a(x[:, 0])[0][:, -1]), nn.LSTM(4, 5, batch_first=True), nn.Linear(5, 3)
    ),
    "mixes rows": lambda: Calling(
        lambda x, a: a((x - 0.5 * x.mean(0)).flatten(1) * torch.tensor(2.0)), nn.Linear(16, 3)
    ),
}


def through_json(stored):
    return Stored(stored.kind, json.loads(json.dumps(stored.layout, allow_nan=False)), stored.tensors)


@pytest.mark.parametrize("name", MODULES)
def test_the_stored_graph_answers_as_the_module_does_for_each_row_alone(name):
    own = prepare(MODULES[name], Problem(16, 3, (1, 4, 4)), X[:8], 0)
    assert not [step for step in own.graph.layout["steps"] if "mkldnn" in step[0]]  # a GPU lacks those
    with torch.no_grad():
        alone = torch.cat([own.module(row[None]) for row in X])
        torch.testing.assert_close(through_json(own.graph).build()(X), alone, atol=1e-5, rtol=1e-4)


def test_pretrained_weights_are_the_start_and_frozen_ones_stay():
    module = nn.Sequential(nn.Linear(16, 8).requires_grad_(False), nn.BatchNorm1d(8), nn.Linear(8, 3))
    before = {name: value.clone() for name, value in module.state_dict().items()}
    schema = Problem(16, 3, own=prepare(module, Problem(16, 3), X[:8], 0))
    recipe = Recipe("own", LEARNERS["own"].starts(schema)[1])
    stored = learn_member(recipe, schema, Rows(X, torch.arange(40) % 3), 1, 0, "cpu")
    after = {
        name.removeprefix("module."): stored.tensors[slot] for slot, name in stored.layout["names"].items()
    }
    assert torch.equal(after["0.weight"], before["0.weight"])
    assert 0 < (after["2.weight"] - before["2.weight"]).abs().max() < 0.01
    assert not torch.equal(after["1.running_mean"], before["1.running_mean"])
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())


@pytest.mark.parametrize(
    "function",
    [
        lambda: nn.Linear(16, 2),
        lambda n_in, n_out: nn.Linear(n_in, n_out),
        lambda num_classes=10: nn.Linear(16, num_classes),
        lambda input_shape, *, classes, hidden=3: nn.Linear(*input_shape, classes),
        lambda d: nn.Linear(d, 1),
    ],
)
def test_the_function_gets_the_arguments_that_it_asks_for(function):
    assert prepare(function, Problem(16, 2), X[:8], 0).graph.build()(X).shape == (40, 2)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda: 3, "not a torch.nn.Module"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: nn.Linear(5, 3), r"fails on rows of shape \(8, 16\)"),
        (lambda: nn.Linear(16, 7), "each of the 3 classes"),
        (lambda: Calling(lambda x, a: a(x) if x.sum() > 0 else -a(x), nn.Linear(16, 3)), "graph"),
        (lambda: Calling(lambda x, a: a(x) + torch.randn(3), nn.Linear(16, 3)), "random numbers"),
    ],
)
def test_a_module_that_cannot_be_used_is_refused_with_the_reason(function, reason):
    with pytest.raises(ModelError, match=reason):
        prepare(function, Problem(16, 3), X[:8], 0)


@pytest.mark.parametrize("name", ["from_file.default", "_print.default", "__class__.__init__", "system"])
def test_a_graph_runs_only_core_operators(name):
    layout = {"steps": [[name, [], {}]], "result": {"value": 0}, "shapes": {}, "names": {}}
    with pytest.raises(ValueError, match="core operators"):
        Stored("graph", layout).build()
