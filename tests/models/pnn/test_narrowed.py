"""A linear head's correlated posterior, against its covariance written out in full."""

import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch.distributions import MultivariateNormal, kl_divergence

from boundlab.bounds.objectives import inverted_kl
from boundlab.models.pnn.architectures import linear
from boundlab.models.pnn.head import Subspace, expected_errors
from boundlab.models.pnn.narrowed import Narrowed
from boundlab.models.pnn.network import DivergedError, Gaussian, Network
from boundlab.models.pnn.objectives import BayesByBackprop, Function, Rows
from boundlab.models.pnn.posterior import certify, fit_heads
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.schedule import Descent, Schedule

INPUTS, CLASSES, SCALE = 4, 3, 0.5


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture
def weights():
    """A prior, and a posterior whose directions are neither orthogonal nor of one length."""
    size, narrowing = CLASSES * (INPUTS + 1), normal(3, INPUTS + 1)
    prior = Gaussian(normal(size, seed=1), torch.full([size], SCALE))
    narrowing *= 0.98 / torch.linalg.matrix_norm(narrowing, 2)
    return prior, Narrowed(normal(size, seed=2) / 4, prior.scale, narrowing=narrowing)


def covariance(posterior, classes=CLASSES):
    """In the order of the flat weights, which have the biases last."""
    narrowing, eye = posterior.narrowing.double(), torch.eye(len(posterior.mean), dtype=torch.float64)
    dense = eye - torch.kron(torch.eye(classes).double() - 1 / classes, narrowing.T @ narrowing)
    places = torch.arange(len(eye)).view(classes, -1)
    order = torch.cat([places[:, :-1].flatten(), places[:, -1]])
    return float(posterior.scale[0]) ** 2 * dense[order][:, order]


def dense_kl(posterior, prior, classes=CLASSES):
    first = MultivariateNormal(posterior.mean.double(), covariance(posterior, classes))
    return float(
        kl_divergence(first, MultivariateNormal(prior.mean.double(), prior.scale.double().diag() ** 2))
    )


def test_the_kl_is_the_dense_formulas(weights):
    prior, posterior = weights
    assert posterior.kl(prior) == pytest.approx(dense_kl(posterior, prior), rel=1e-10)


def test_whole_draws_and_a_rows_logits_have_that_covariance(weights):
    posterior, source, row = weights[1], torch.Generator().manual_seed(0), normal(INPUTS, seed=3)
    drawn, dense = torch.stack([posterior.draw(source) for _ in range(3000)]), covariance(posterior).float()
    torch.testing.assert_close(drawn.T.cov(), dense, atol=0.1 * SCALE**2, rtol=0)
    torch.testing.assert_close(posterior.deviations(), dense.diag().sqrt())
    reading = torch.cat([torch.kron(torch.eye(CLASSES), row), torch.eye(CLASSES)], 1)
    sampler = Sampler(Network(linear(INPUTS, CLASSES)), row)
    logits = sampler.logits(posterior, row.expand(40_000, -1), 0, "test")
    torch.testing.assert_close(logits.mean(0), reading @ posterior.mean, atol=0.03, rtol=0)
    torch.testing.assert_close(logits.T.cov(), reading @ dense @ reading.T, atol=0.03, rtol=0)


def test_what_is_no_distribution_or_has_another_prior_has_no_kl(weights):
    prior, posterior = weights
    with pytest.raises(DivergedError):
        Narrowed(posterior.mean, prior.scale, narrowing=1.1 * posterior.narrowing).kl(prior)
    for wrong in (prior.with_scale(1), posterior):
        with pytest.raises(ValueError, match="prior"):
            posterior.kl(wrong)
    with pytest.raises(ValueError, match="one scale"):
        Narrowed(posterior.mean, posterior.mean.abs(), narrowing=posterior.narrowing)


def test_the_expected_error_is_an_orthants_probability():
    logits, variance = normal(5, CLASSES), torch.tensor([0.1, 0.5, 1, 2, 9])
    found = expected_errors(logits, variance, torch.zeros(5, dtype=torch.int64))
    for row, each, error in zip(logits.numpy(), variance.tolist(), found.tolist(), strict=True):
        right = stats.multivariate_normal(cov=each * (np.eye(2) + 1), seed=0).cdf(row[0] - row[1:])
        assert error == pytest.approx(1 - right, abs=1e-3)


def learnt(rows, objective, directions):
    network = Network(linear(rows.x.shape[1], 2))
    prior, descents = network.initial.with_scale(1), [Descent(0.3, 0.9, adam=True)]
    space, schedule = Subspace(rows, directions, 0), Schedule(100, 0, len(rows.y))
    [fit] = fit_heads(network, space, schedule, descents, priors=[prior], objective=objective)
    evidence = certify(Sampler(network, rows.x[0]), fit.weights, prior, rows, draws=50_000, seed=0)
    return fit, prior, evidence


def test_training_descends_the_certificate_that_is_then_sampled():
    x = normal(600, 30) * 0.8 ** torch.arange(30)
    fit, prior, evidence = learnt(Rows(x, (x[:, 4] > 0).long()), Function(inverted_kl), 12)
    assert evidence.kl == pytest.approx(dense_kl(fit.weights, prior, 2), rel=1e-9)
    assert evidence.kl == pytest.approx(fit.curves["kl"][-1][1], rel=0.01)
    assert float(evidence) == pytest.approx(fit.curves["objective"][-1][1], abs=0.015)
    assert float(evidence) < 0.2 and fit.weights.deviations().min() < 0.8


class Greedy(BayesByBackprop):
    def tangent(self, loss, kl, rows):
        return loss, 1.0, 1e-6


@pytest.mark.parametrize("objective", [Function(inverted_kl), Greedy()], ids=["bound", "memorising"])
def test_noise_labels_are_never_certified(objective):
    _, _, evidence = learnt(Rows(normal(100, 300), (normal(100, seed=1) > 0).long()), objective, 100)
    assert float(evidence) > 0.5 and math.isfinite(evidence.kl)
    assert (evidence.empirical_error < 0.02) == isinstance(objective, Greedy)
