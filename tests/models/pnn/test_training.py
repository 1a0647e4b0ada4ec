import math
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from boundlab.models.pnn import reference
from boundlab.models.pnn.architectures import cnn4, fcn, initialise
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import BayesByBackprop, Minibatch, Quadratic, Rows
from boundlab.models.pnn.posterior import fit_posteriors
from boundlab.models.pnn.prior import fit_prior_distributions, fit_prior_means
from boundlab.models.pnn.schedule import Descent, Schedule

SCHEDULE = Schedule(epochs=3, seed=1, batch_size=50)
DESCENTS = [Descent(0.01, 0.9), Descent(0.05, 0.5, kl_weight=0.01)]


def assert_same_pipeline(start, fast, plain):
    """Compare how far the weights moved, so that two runs which both stood still do not pass."""
    assert (plain - start).abs().max() > 1e-5
    assert (fast - plain).abs().max() < 1e-7 + 2e-3 * (plain - start).abs().max()


def posteriors(network, rows, descents, schedule=SCHEDULE, validation=None):
    priors = [network.initial.with_scale(0.05)] * len(descents)
    return fit_posteriors(network, rows, schedule, descents, validation, priors=priors, objective=Quadratic())


@pytest.mark.parametrize("mixup", [0, 1.0])
@pytest.mark.parametrize("name", ["fcn", "cnn4", "batchnorm", "frozen", "reused"])
def test_stacked_priors_agree_with_plain_sgd(name, mixup, module, rows):
    network, schedule = Network(module(name)), replace(SCHEDULE, mixup=mixup)
    for fit, descent in zip(fit_prior_means(network, rows, schedule, DESCENTS), DESCENTS, strict=True):
        plain = reference.fit_mean(module(name), rows, schedule, descent)
        assert_same_pipeline(network.initial.mean, fit.weights.mean, plain.mean)
        assert_close(fit.weights.buffers, plain.buffers)


@pytest.mark.parametrize("name", ["fcn", "cnn4", "batchnorm", "frozen", "tied", "branching"])
def test_stacked_posteriors_agree_with_autograd(name, module, rows):
    network, objective = Network(module(name)), Quadratic()
    priors = [network.initial.with_scale(scale) for scale in (0.05, 0.2)]
    fits = fit_posteriors(network, rows, SCHEDULE, DESCENTS, priors=priors, objective=objective)
    for fit, descent, prior in zip(fits, DESCENTS, priors, strict=True):
        plain = reference.fit_distribution(
            network, rows, SCHEDULE, descent, start=prior, anchor=prior, objective=objective
        )
        assert_same_pipeline(prior.mean, fit.weights.mean, plain.mean)
        assert_close(fit.weights.scale, plain.scale, rtol=1e-5, atol=0)
        assert fit.weights.kl(prior) == pytest.approx(plain.kl(prior), rel=1e-3)


@pytest.mark.parametrize("objective", [BayesByBackprop(), Quadratic()])
@pytest.mark.parametrize("zero", [True, False])
def test_probabilistic_priors_agree_with_autograd_and_move_their_scales(objective, zero, rows):
    network, descent = Network(initialise(fcn(36, 3, width=8), 0)), Descent(0.2, 0.9, kl_weight=0.01)
    start = network.initial.with_scale(0.3)
    anchor = replace(start, mean=start.mean * (not zero))
    [fit] = fit_prior_distributions(
        network, rows, SCHEDULE, [descent], objective=objective, scales=[0.3], centred_at_zero=[zero]
    )
    plain = reference.fit_distribution(
        network, rows, SCHEDULE, descent, start=start, anchor=anchor, objective=objective, phase="prior"
    )
    assert_same_pipeline(start.mean, fit.weights.mean, plain.mean)
    assert_same_pipeline(start.scale, fit.weights.scale, plain.scale)


def test_a_run_is_bit_identical_whatever_its_batch_mates_do(module, rows):
    network, wild = Network(module("fcn")), Descent(1e30, 0.9)
    for fit in (
        lambda d: fit_prior_means(network, rows, SCHEDULE, d),
        lambda d: posteriors(network, rows, d),
    ):
        [alone], (_, diverged, in_company) = fit(DESCENTS[:1]), fit([DESCENTS[1], wild, DESCENTS[0]])
        assert "diverged in epoch 1" in diverged.failure
        assert in_company.failure is None
        assert torch.equal(alone.weights.mean, in_company.weights.mean)
        assert torch.equal(alone.weights.scale, in_company.weights.scale)


def test_training_leaves_the_callers_random_numbers_alone(module, rows):
    network = Network(module("fcn"))
    before = torch.get_rng_state()
    fit_prior_means(network, rows, SCHEDULE, DESCENTS)
    assert torch.equal(before, torch.get_rng_state())


def test_prior_validation_keeps_the_epoch_with_the_least_loss(module, rows):
    network, descent = Network(module("fcn")), [Descent(0.2, 0.9)]
    few, held = Rows(rows.x[:40], rows.y[:40]), Rows(rows.x[40:], rows.y[40:])
    stops = [fit_prior_means(network, few, Schedule(n, 0), descent)[0].weights for n in range(1, 21)]
    losses = [cross_entropy(network(network.named(stop.mean), {}, held.x), held.y) for stop in stops]
    [fit] = fit_prior_means(network, few, Schedule(20, 0), descent, held)
    assert 1 < fit.epoch == 1 + losses.index(min(losses)) < 20
    assert torch.equal(fit.weights.mean, stops[fit.epoch - 1].mean)


def test_posterior_validation_keeps_the_best_certificate_and_does_not_disturb_training(module, rows):
    network, descent = Network(module("fcn")), [Descent(0.02, 0.99)]
    [fit] = posteriors(network, rows, descent, Schedule(20, 0), validation=rows)
    scores = dict(fit.curves["validation"])
    assert list(scores) == [3, 6, 9, 12, 15, 18, 20]
    assert fit.epoch == min(scores, key=scores.get) < 20
    assert torch.equal(
        fit.weights.mean, posteriors(network, rows, descent, Schedule(fit.epoch, 0))[0].weights.mean
    )


def test_the_bounded_cross_entropy_spans_zero_to_one():
    logits = torch.tensor([[50.0, -50], [-50, 50], [0, 0]])[:, :, None]
    losses = Minibatch(torch.empty(1), torch.tensor([0])).cross_entropy(logits, p_min=1e-5)
    assert losses.tolist() == pytest.approx([0, 1, math.log(2) / math.log(1e5)])


def test_bayes_by_backprop_does_not_clamp():
    batch, logits = Minibatch(torch.empty(1), torch.tensor([0])), torch.tensor([[[-50.0], [50]]])
    assert BayesByBackprop()(batch, logits, torch.tensor([30.0]), rows=10).item() == pytest.approx(103)


def test_mixup_mixes_inputs_in_the_same_shares_as_labels():
    rows = Rows(torch.eye(8), torch.arange(8))
    [batch] = Schedule(1, 0, mixup=1.0).batches(rows, "prior", 1)
    assert 0.01 < batch.share < 0.99
    assert (batch.y != batch.other).all()
    assert_close(batch.x, batch.share * rows.x[batch.y] + (1 - batch.share) * rows.x[batch.other])


def test_the_papers_networks_have_its_sizes_and_initial_weights():
    assert Network(fcn(784, 10)).size == 89_610
    assert Network(cnn4((1, 28, 28), 10)).size == 1_199_882
    first = initialise(fcn(784, 10), 0)[0]
    assert (first.weight.abs().max() * 28).item() == pytest.approx(2, abs=0.01)
    assert not first.bias.any()


@pytest.mark.parametrize("name", ["fcn", "cnn4"])
def test_the_fast_path_agrees_with_the_reference_on_a_gpu(name, module, rows, cuda):
    network, rows = Network(module(name), "cuda"), Rows(rows.x.cuda(), rows.y.cuda())
    prior = network.initial.with_scale(0.05)
    fit = posteriors(network, rows, DESCENTS, validation=rows)[0]
    plain = reference.fit_distribution(
        network, rows, SCHEDULE, DESCENTS[0], start=prior, anchor=prior, objective=Quadratic()
    )
    assert fit.weights.kl(prior) == pytest.approx(plain.kl(prior), rel=0.02)
