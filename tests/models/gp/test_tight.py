"""The tight bracket, the fused product and sums of kernels, against dense algebra and GPyTorch."""

import math
import shutil

import numpy as np
import pytest
import torch
from scipy.stats import binomtest

from boundlab import GPRegressor
from boundlab.bounds.gp.probes import shortfall
from boundlab.models.compiler import compiled
from boundlab.models.gp import fused
from boundlab.models.gp.candidates import candidates
from boundlab.models.gp.kernels import from_json, named_kernel
from boundlab.models.gp.prior import Prior
from tests.models.gp.problems import make_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("seed", range(12))
def test_the_tight_bracket_holds_the_exact_value_within_the_loose_one(seed):
    source = np.random.default_rng(seed)
    x = source.normal(size=(source.integers(3, 300), source.integers(1, 6)))
    x[: len(x) // 4] = x[0] * (seed % 3 == 0) + x[: len(x) // 4] * (seed % 3 > 0)  # copies of a row
    y, given = (
        np.sin(2 * x[:, 0]) + 0.1 * source.normal(size=len(x)),
        {"noise": 10 ** source.uniform(-5, 0), "max_iter": 0, "independent": True},
    )
    method = ["neighbour", "cglb", "sgpr"][seed % 3]
    model = GPRegressor(method, n_inducing=8, n_neighbours=[0, 4, 16][seed // 4], **given).fit(x, y)
    tight = model.process_.tight_bracket([1, 40][seed % 2])
    assert (
        model.lml_lower_
        <= tight.lower
        <= GPRegressor("exact", **given).fit(x, y).lml_exact_
        <= tight.upper
        <= model.lml_upper_
    )


def test_it_is_far_narrower():
    x = np.random.default_rng(0).normal(size=(600, 4))
    model = GPRegressor("neighbour", n_inducing=16, noise=0.01, max_iter=0).fit(x, np.sin(x.sum(1)))
    width = model.lml_tight_upper_ - model.lml_tight_lower_
    assert width < 0.02 * 600 < (model.lml_upper_ - model.lml_lower_) / 20 and model.lml_tight_delta_ == 1e-6


@pytest.mark.parametrize("eigenvalues", [[1e-3] + [1] * 9, [0.5, 2] * 20])
def test_at_a_large_delta_it_fails_no_more_often_than_stated(eigenvalues):
    values, source = torch.tensor(eigenvalues, dtype=torch.float64), torch.Generator().manual_seed(0)
    truth, failures = (values - 1 - values.log()).sum(), 0
    for _ in range(300):
        probes = torch.randn(len(values), 2, generator=source, dtype=torch.float64)
        low, high, _ = shortfall(lambda z: values[:, None] * z, probes, 1e-4, 0.5, lambda steps: steps > 3)
        failures += not low <= truth <= high
        assert math.isfinite(high - low)
    assert binomtest(failures, 300, 0.5, "greater").pvalue > 0.01


def test_it_takes_two_steps_however_soon_it_is_stopped():
    """One step sees only the mean of these eigenvalues, which is 1, and would find the norm too small."""
    values = torch.tensor([0.5, 1.5] * 200, dtype=torch.float64)
    probes = torch.randn(400, 64, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    low, high, steps = shortfall(lambda z: values[:, None] * z, probes, 0.4, 1e-6, lambda steps: True)
    assert steps == 2 and low < (values - 1 - values.log()).sum() < high
    assert shortfall(lambda z: z, probes.sign(), 0.4, 1e-6, lambda steps: True) == pytest.approx(
        (0, 0, 2), abs=1e-4
    )


def test_a_tight_bracket_that_fails_says_so_once(monkeypatch, caplog):
    monkeypatch.setattr("boundlab.models.gp.tight.shortfall", lambda *_: (math.nan, math.nan, 2))
    model = GPRegressor("cglb", max_iter=0).fit(*make_data(20))
    assert (model.lml_tight_lower_, model.lml_tight_upper_) == (model.lml_lower_, model.lml_upper_)
    assert caplog.text.count("no narrower") == 1


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_compilers_error_is_shown_once(tmp_path, caplog):
    (source := tmp_path / "broken.c").write_text('#error "wants another processor"\n')
    assert compiled(source) is compiled(source) is None
    [said] = caplog.messages
    assert "slower path" in said and "wants another processor" in said


@pytest.mark.parametrize("name", ["matern12", "matern32", "matern52", "rbf"])
def test_the_fused_product_and_its_gradient_are_those_of_the_dense_matrix(name, monkeypatch):
    monkeypatch.setattr(fused, "_LEAST_ROWS", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    source, kernel = torch.Generator().manual_seed(0), named_kernel(name, 3)
    x, (left, right) = (
        torch.randn(555, 3, generator=source).double() + 1e6,
        torch.randn(2, 555, generator=source).double(),
    )
    x[1], x[2] = x[0], x[0] + 500
    kernel.base_kernel.lengthscale, kernel.outputscale = torch.tensor([0.5, 1.0, 3.0]), 1.7
    kernel = kernel + named_kernel("rbf", 3)
    if (product := fused.Fused.of(kernel, x)) is None:
        pytest.skip("there is no C compiler, or no AVX2")
    first, second = kernel.kernels
    r = ((x[:, None] - x) / first.base_kernel.lengthscale).square().sum(-1).clamp_min(1e-300).sqrt()
    r = r * math.sqrt(1 if name == "rbf" else int(name[-2]))
    shapes = {"matern12": 1, "matern32": 1 + r, "matern52": 1 + r + r * r / 3}
    dense = first.outputscale * ((-r * r / 2).exp() if name == "rbf" else shapes[name] * (-r).exp())
    dense += (
        second.outputscale * (-((x[:, None] - x) / second.base_kernel.lengthscale).square().sum(-1) / 2).exp()
    )
    torch.testing.assert_close(product.multiply(right), dense.detach() @ right, rtol=0, atol=2e-13)
    rough = fused.Fused.of(kernel, (x - 1e6).float())
    assert 0 < (rough.multiply(right) - dense @ right).abs().max() < 2e-5
    for count in (1, 29):
        many = torch.randn(count, 555, generator=source).double().T
        torch.testing.assert_close(product.multiply_many(many), dense.detach() @ many, rtol=0, atol=2e-13)
    found, expected = (
        torch.autograd.grad(s, [*kernel.parameters()])
        for s in (sum(product.bilinear(left, right)), left @ dense @ right)
    )
    torch.testing.assert_close(found, expected, rtol=1e-10, atol=1e-10)


def test_every_candidate_is_gpytorchs_kernel_with_a_proved_error():
    x = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    offered, rows = candidates("auto", x, np.sin(20 * x[:, 1])), torch.tensor(x)
    assert len(offered) == 5
    for candidate in offered:
        prior = Prior(from_json(candidate.kernel), 0.1, 0)
        ours, theirs = prior.covariance(rows, rows[:50]), prior.kernel(rows, rows[:50]).to_dense()
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(
            *(torch.autograd.grad(k.sum(), [*prior.kernel.parameters()]) for k in (ours, theirs)),
            rtol=1e-6,
            atol=1e-4,
        )
        torch.testing.assert_close(prior.variances(rows[:50]), ours.diagonal())
        assert prior.is_proved and 0 < prior.entry_errors(rows).max() < 1e-10
