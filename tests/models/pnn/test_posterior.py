from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

from boundlab.models.pnn.architectures import initialise
from boundlab.models.pnn.network import DivergedError, Network
from boundlab.models.pnn.objectives import Quadratic, Rows
from boundlab.models.pnn.posterior import certify, fit_posteriors
from boundlab.models.pnn.prior import fit_prior_means
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.schedule import Descent, Schedule

POINTS = 40


def exact_risk(network, weights, chance_of_one):
    """On one-hot inputs a linear network's margin is Gaussian, so its risk is a finite sum."""
    mean, scale = network.named(weights.mean)["weight"], network.named(weights.scale)["weight"]
    says_one = Normal(0, 1).cdf((mean[1] - mean[0]) / scale.square().sum(0).sqrt())
    return (says_one * (1 - chance_of_one) + (1 - says_one) * chance_of_one).mean().item()


@pytest.mark.parametrize("noise", [0.0, 0.2, 0.5])
def test_the_certificate_covers_the_known_risk_as_often_as_it_claims(noise):
    chance_of_one = torch.tensor([noise, 1 - noise]).repeat(POINTS // 2)
    network = Network(initialise(nn.Linear(POINTS, 2, bias=False), 0))
    sampler, gaps, optimism = Sampler(network, torch.zeros(POINTS)), [], []
    for seed in range(30):
        source = torch.Generator().manual_seed(seed)
        points = torch.randint(POINTS, (160,), generator=source)
        rows = Rows(
            torch.eye(POINTS)[points], torch.bernoulli(chance_of_one[points], generator=source).long()
        )
        first, rest = Rows(rows.x[:60], rows.y[:60]), Rows(rows.x[60:], rows.y[60:])
        prior = fit_prior_means(network, first, Schedule(8, seed), [Descent(2, 0.5)])[0].weights.with_scale(
            0.1
        )
        # A nearly free KL lets the posterior overfit the certification rows, which the bound must survive.
        eager = [Descent(100, 0.5, kl_weight=1e-4)]
        [fit] = fit_posteriors(network, rows, Schedule(6, seed), eager, priors=[prior], objective=Quadratic())
        evidence = certify(sampler, fit.weights, prior, rest, draws=5000, seed=seed)
        risk = exact_risk(network, fit.weights, chance_of_one)
        gaps.append(float(evidence) - risk)
        optimism.append(risk - evidence.empirical_error)
        honest = certify(sampler, prior, prior, rest, draws=5000, seed=seed)
        gaps.append(float(honest) - exact_risk(network, prior, chance_of_one))
    assert sum(gap < 0 for gap in gaps) <= (1 - evidence.confidence) * len(gaps)
    assert min(gaps) < 0.25  # and it does so without being vacuous
    assert sum(optimism) > 0


def test_n_cert_and_draws_are_counted_from_what_was_scored(module, rows):
    network = Network(module("fcn"))
    prior = network.initial.with_scale(0.1)
    evidence = certify(Sampler(network, rows.x[0]), prior, prior, rows, draws=1000, seed=0)
    assert (evidence.n_cert, evidence.draws, evidence.kl) == (101, 1010, 0)


def test_the_kl_is_that_of_the_final_weights_and_what_is_not_random_stays_the_priors(module, rows):
    network = Network(module("batchnorm"))
    prior = fit_prior_means(network, rows, Schedule(2, 0), [Descent(0.1, 0.5)])[0].weights.with_scale(0.05)
    [fit] = fit_posteriors(
        network, rows, Schedule(2, 0), [Descent(0.1, 0.5)], priors=[prior], objective=Quadratic()
    )
    posterior = fit.weights
    assert prior.buffers["1.running_mean"].any()
    assert all(torch.equal(posterior.buffers[name], value) for name, value in prior.buffers.items())
    assert len(posterior.mean) == sum(parameter.numel() for parameter in module("batchnorm").parameters())
    exact = (
        kl_divergence(*(Normal(g.mean.double(), g.scale.double()) for g in (posterior, prior))).sum().item()
    )
    evidence = certify(Sampler(network, rows.x[0]), posterior, prior, rows, draws=1, seed=0)
    assert evidence.kl == pytest.approx(exact, rel=1e-9)

    moved = replace(posterior, buffers=posterior.buffers | {"1.running_mean": torch.zeros(8)})
    with pytest.raises(ValueError, match="not random"):
        moved.kl(prior)


@pytest.mark.parametrize("part", ["mean", "scale"])
def test_a_diverged_posterior_gets_no_certificate(part, module, rows):
    network = Network(module("fcn"))
    prior = network.initial.with_scale(0.1)
    broken = replace(prior, **{part: getattr(prior, part) * {"mean": torch.nan, "scale": 0}[part]})
    with pytest.raises(DivergedError):
        certify(Sampler(network, rows.x[0]), broken, prior, rows, draws=1, seed=0)


def test_the_certificate_does_not_reuse_the_draws_that_chose_the_posterior(module, rows):
    network = Network(module("fcn"))
    prior, sampler, reused = network.initial.with_scale(0.5), Sampler(network, rows.x[0]), []
    for seed in range(8):
        [fit] = fit_posteriors(
            network, rows, Schedule(3, seed), [Descent(0.01, 0)], rows, priors=[prior], objective=Quadratic()
        )
        reused.append(float(certify(sampler, fit.weights, prior, rows, draws=1, seed=seed)) == fit.score)
    assert sum(reused) < 4  # equal counts happen by chance, but with the same draws they always would
