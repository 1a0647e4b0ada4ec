from dataclasses import replace

import pytest
import torch
from scipy.stats import ks_2samp
from torch.testing import assert_close

from boundlab.models.pnn.network import DivergedError, Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.reference import whole_network_logits
from boundlab.models.pnn.sampling import Sampler

DRAWS = 2000


@pytest.mark.parametrize(
    "name", ["fcn", "batchnorm", "frozen", "convolution", "reused", "tied", "sequence", "branching"]
)
def test_each_row_meets_the_same_distribution_as_under_whole_network_draws(name, module, rows):
    network, row = Network(module(name)), 1 + rows.x[:1] / 4  # alike pixels make a shared weight matter
    spread = torch.rand(network.size, generator=torch.Generator().manual_seed(0))
    weights = replace(network.initial, scale=0.5 + spread)
    fast = Sampler(network, row[0]).logits(weights, row.expand(DRAWS, -1), 0, "test")
    plain = whole_network_logits(network, weights, row, DRAWS, 0)[:, 0]
    for view in (lambda logits: logits[:, 0], lambda logits: logits.norm(dim=1)):
        assert ks_2samp(view(fast), view(plain)).pvalue > 1e-3
    assert len(fast.unique(dim=0)) == DRAWS  # no two rows shared a draw


@pytest.mark.parametrize(
    ("name", "shortcuts"),
    [
        ("fcn", {"0", "3", "6"}),
        ("cnn4", {"9", "12"}),
        ("reused", {"first", "last"}),
        ("tied", {"first", "last"}),
        ("sequence", {"first", "last"}),
        ("branching", set()),
    ],
)
def test_only_a_dense_layer_that_meets_one_vector_once_takes_the_shortcut(name, shortcuts, module, rows):
    dense = Sampler(Network(module(name)), rows.x[0])._dense
    assert {weight.removesuffix(".weight") for weight in dense} == shortcuts


@pytest.mark.parametrize("name", ["fcn", "cnn4"])
def test_error_counts_agree_with_whole_network_draws(name, module, rows):
    network, x = Network(module(name)), rows.x[:20]
    weights = network.initial.with_scale(0.03 if name == "cnn4" else 0.1)
    labels = network(network.named(weights.mean), {}, x).argmax(1)
    errors, made = Sampler(network, x[0]).errors(weights, Rows(x, labels), 200, 0, "test")
    plain = (whole_network_logits(network, weights, x, 400, 0).argmax(-1) != labels).double().mean(1).numpy()
    assert made == 4000
    assert 0.05 < plain.mean() < 0.6
    assert errors / made == pytest.approx(plain.mean(), abs=4 * (plain.var() / 400 + 0.25 / made) ** 0.5)


def test_passes_are_independent(module, rows):
    network = Network(module("fcn"))
    sampler, one = Sampler(network, rows.x[0]), Rows(rows.x[:1], rows.y[:1])
    counts = torch.tensor(
        [sampler.errors(network.initial.with_scale(5), one, 100, s, "test")[0] for s in range(60)]
    )
    assert counts.float().var() == pytest.approx(100 * 2 / 9, rel=0.5)  # the binomial's


@pytest.mark.parametrize("name", ["fcn", "batchnorm", "branching"])
def test_without_randomness_it_is_the_module_itself(name, module, rows):
    network = Network(module(name))
    logits = Sampler(network, rows.x[0], random=False).logits(
        network.initial.with_scale(1), rows.x, 0, "test"
    )
    assert_close(logits, module(name).eval()(rows.x))


def test_outputs_that_overflow_are_a_failure_and_not_a_prediction(module, rows):
    network = Network(module("fcn"))
    weights = replace(network.initial, mean=network.initial.mean * 1e30).with_scale(1)
    with pytest.raises(DivergedError):
        Sampler(network, rows.x[0]).errors(weights, rows, 1, 0, "test")


@pytest.mark.parametrize("name", ["fcn", "convolution"])
def test_keeping_the_noise_changes_no_draw(name, module, rows):
    network = Network(module(name))
    keeping, plain = Sampler(network, rows.x[0], repeats=True), Sampler(network, rows.x[0])
    calls = [(101, 3, 0, "a"), (101, 3, 1, "a"), (101, 3, 0, "b"), (101, 4, 0, "a"), (50, 3, 0, "a")]
    for scale in (0.3, 1.0):
        weights = network.initial.with_scale(scale)
        for count, passes, seed, stream in calls:
            some = Rows(rows.x[:count], rows.y[:count])
            for method, arguments in [("errors", (some, passes)), ("logits", (some.x,))]:
                kept, fresh = (
                    getattr(s, method)(weights, *arguments, seed, stream) for s in (keeping, plain)
                )
                assert torch.equal(torch.as_tensor(kept), torch.as_tensor(fresh))


def test_draws_take_full_precision_whatever_the_process_has_asked_for(module, rows, request):
    network = Network(module("cnn4"))
    sampler, weights = Sampler(network, rows.x[0]), network.initial.with_scale(0.05)
    exact = sampler.logits(weights, rows.x, 0, "test")
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"
    request.addfinalizer(lambda: setattr(torch.backends.mkldnn.matmul, "fp32_precision", "none"))
    with torch.autocast("cpu"):
        assert torch.equal(sampler.logits(weights, rows.x, 0, "test"), exact)
        assert torch.is_autocast_enabled("cpu") and torch.backends.mkldnn.matmul.fp32_precision == "bf16"


def test_a_gpu_draws_with_tf32_off(module, rows, cuda):
    network, modes = Network(module("cnn4"), "cuda"), set()
    sampler = Sampler(network, rows.x[0].cuda())
    network.module.register_forward_hook(lambda *_: modes.add(torch.backends.cudnn.conv.fp32_precision))
    sampler.logits(network.initial, rows.x.cuda(), 0, "test")
    assert (modes, torch.backends.cudnn.conv.fp32_precision) == ({"ieee"}, "tf32")
