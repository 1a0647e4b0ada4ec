import mpmath
import pytest
import torch

from boundlab.bounds.gaussian import gaussian_kl


@pytest.mark.parametrize("distance", [1.0, 1e-3, 1e-6])
def test_float32_weights_give_the_exact_kl_even_when_they_have_hardly_moved(distance):
    source = torch.Generator().manual_seed(0)
    prior_mean, a, b, c = torch.randn(4, 200, generator=source)
    prior_scale = 0.03 * a.exp()
    mean, scale = prior_mean + distance * b, prior_scale * (distance * c).exp()
    with mpmath.workdps(50):
        columns = [map(mpmath.mpf, tensor.tolist()) for tensor in (mean, scale, prior_mean, prior_scale)]
        exact = mpmath.fsum(
            mpmath.log(t / s) + (s**2 + (m - n) ** 2) / (2 * t**2) - 0.5
            for m, s, n, t in zip(*columns, strict=True)
        )
    assert gaussian_kl(mean, scale, prior_mean, prior_scale).item() == pytest.approx(
        float(exact), rel=1e-9, abs=0
    )
