import shutil
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from boundlab.models.pnn import reference
from boundlab.models.pnn.architectures import cnn4, fcn, initialise
from boundlab.models.pnn.compiled.stack import CompiledPointStack, CompiledStack
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Quadratic, Rows
from boundlab.models.pnn.pooled import with_pooled_convolutions
from boundlab.models.pnn.posterior import fit_posteriors
from boundlab.models.pnn.prior import fit_prior_means
from boundlab.models.pnn.schedule import Descent, Schedule
from boundlab.models.pnn.training import gaussian_stack, point_stack

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

# The first batch has more rows than a band of the sparse products, and the second fewer.
SCHEDULE, DESCENT = Schedule(epochs=3, seed=1, batch_size=90), Descent(0.02, 0.9)


def fitted(network, rows):
    prior = network.initial.with_scale(0.05)
    [fit] = fit_posteriors(network, rows, SCHEDULE, [DESCENT], priors=[prior], objective=Quadratic())
    return prior, fit.weights


@pytest.mark.parametrize(
    "compiler", ["cc", "cc -DLANES=4", "cc -DLANES=8", "cc -DLANES=16", "false", "no-such-compiler"]
)
@pytest.mark.parametrize("filled", [1, 0.1])
@pytest.mark.parametrize(("inputs", "width", "classes"), [(1, 1, 2), (37, 17, 3), (130, 100, 19)])
def test_it_agrees_with_autograd_with_any_compiler_or_none(
    compiler, filled, inputs, width, classes, monkeypatch
):
    monkeypatch.setenv("CC", compiler)
    source = torch.Generator().manual_seed(0)
    x = torch.randn(103, inputs, generator=source) * (torch.rand(103, inputs, generator=source) < filled)
    rows = Rows(x + torch.randn(inputs, generator=source), torch.randint(classes, (103,), generator=source))
    network = Network(initialise(fcn(inputs, classes, width=width), 0))
    assert (gaussian_stack(network) is CompiledStack) == compiler.startswith("cc")
    prior, fast = fitted(network, rows)
    plain = reference.fit_distribution(
        network, rows, SCHEDULE, DESCENT, start=prior, anchor=prior, objective=Quadratic()
    )
    moved = (plain.mean - prior.mean).abs().max()
    assert moved > 1e-5
    assert (fast.mean - plain.mean).abs().max() < 1e-7 + 2e-3 * moved
    assert_close(fast.scale, plain.scale, rtol=1e-5, atol=0)


@pytest.mark.parametrize("compiler", ["cc", "cc -DLANES=8", "false"])
@pytest.mark.parametrize(("filled", "dropout", "mixup"), [(1, 0, 0), (0.1, 0.3, 0), (1, 0.3, 0.5)])
def test_a_prior_agrees_with_plain_sgd_under_the_same_masks(compiler, filled, dropout, mixup, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    source = torch.Generator().manual_seed(0)
    x = torch.randn(103, 130, generator=source) * (torch.rand(103, 130, generator=source) < filled)
    rows = Rows(x + torch.randn(130, generator=source), torch.randint(19, (103,), generator=source))
    module, schedule = initialise(fcn(130, 19, width=37, dropout=dropout), 0), replace(SCHEDULE, mixup=mixup)
    network = Network(module)
    assert (point_stack(network) is CompiledPointStack) == compiler.startswith("cc")
    plain = reference.fit_mean(module, rows, schedule, DESCENT).mean
    [fast] = fit_prior_means(network, rows, schedule, [DESCENT])
    moved = (plain - network.initial.mean).abs().max()
    assert moved > 1e-3
    assert (fast.weights.mean - plain).abs().max() < 1e-3 * moved


def test_a_batch_that_c_would_misread_is_refused(module, rows, monkeypatch):
    monkeypatch.setenv("CC", "cc")
    for x, y in [
        (rows.x, rows.y + 1),
        (rows.x, rows.y - 1),
        (rows.x[:, 1:], rows.y),
        (rows.x.double(), rows.y),
    ]:
        with pytest.raises(ValueError, match="needs"):
            fitted(Network(module("fcn")), Rows(x, y))


@pytest.mark.parametrize("compiler", ["cc", "cc -DLANES=4", "false"])
def test_a_pooled_convolution_has_autograds_gradients_on_odd_sides(compiler, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    network = Network(initialise(cnn4((3, 11, 14), 4), 0))
    joined = with_pooled_convolutions(network)
    assert (joined is network) == (compiler == "false")
    x = torch.randn(5, 3 * 11 * 14, generator=torch.Generator().manual_seed(0))
    weights = network.initial.mean.clone().requires_grad_()
    logits = [each(network.named(weights), {}, x) for each in (joined, network)]
    assert_close(*(torch.autograd.grad(each.square().sum(), weights)[0] for each in logits))


def test_a_convolution_that_c_would_misread_is_left_to_torch():
    for options, pool in [
        ({"padding": 1}, 2),
        ({"stride": 2}, 2),
        ({"groups": 2}, 2),
        ({}, 3),
        ({"bias": False}, 2),
    ]:
        network = Network(nn.Sequential(nn.Conv2d(32, 4, 3, **options), nn.MaxPool2d(pool)))
        assert with_pooled_convolutions(network) is network
