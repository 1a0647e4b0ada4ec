"""The stages of a PNN run and of its baseline, as workers compute them. A call's jobs share one shape."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from typing import Any

import torch

from boundlab.models.pnn.head import Subspace
from boundlab.models.pnn.memory import in_stacks
from boundlab.models.pnn.network import DivergedError, Gaussian
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.posterior import certify, fit_heads, fit_posteriors
from boundlab.models.pnn.prior import fit_prior_distributions, fit_prior_means
from boundlab.models.pnn.randomness import generator
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.schedule import Descent, Schedule
from boundlab.models.pnn.training import Fit
from boundlab.models.stochastic.evaluation import Evaluation
from study.data.dataset import Dataset
from study.families import Job, Output
from study.families.pnn.outputs import (
    frozen_arrays,
    gaussian_of,
    output_of,
    paused_fit,
    paused_output,
    prior_of,
)
from study.families.pnn.own_code import objective_of
from study.families.pnn.problem import RunInputs
from study.families.pnn.settings import PNNSettings
from study.families.stages import Metrics


def learn_priors(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Learn each job's prior from the prior's rows."""
    problem = RunInputs(dataset, jobs[0].settings, device)
    return [problem.first_output(fit) for fit in _fit_priors(problem, [job.settings for job in jobs])]


def fit_baselines(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Train each job's plain network as a prior is trained, and score its best epoch."""
    runs: list[PNNSettings] = [job.settings.as_pnn() for job in jobs]
    problem = RunInputs(dataset, runs[0], device)
    validation, test = problem.rows(problem.split.validation), problem.rows(problem.split.test)
    sampler = Sampler(problem.network, validation.x[0], random=False)

    def score(fit: Fit) -> Output:
        output = problem.first_output(fit)
        for name, rows in {"validation_error": validation, "test_error": test}.items():
            if len(rows.y) and not fit.failure:
                output.metrics[name] = sampler.error_rate(fit.weights, rows, 1, runs[0].seed)
                output.metrics["validation_loss"] = fit.score
        return output

    return [_unless_diverged(score, fit) for fit in _fit_priors(problem, runs)]


def _unless_diverged(score: Callable[[Any], Output], run: Fit | Job) -> Output:
    try:
        return score(run)
    except DivergedError as error:
        return Output(failure=f"the run diverged: {error}")


def _fit_priors(problem: RunInputs, runs: list[PNNSettings]) -> list[Fit]:
    common, network, rows = problem.settings, problem.network, problem.rows(problem.split.prior)
    validation = problem.rows(problem.split.validation) if common.prior_validation else None
    mixup = common.mixup_alpha if common.prior_objective == "mixup" else 0
    epochs = common.prior_epochs if common.prior_fraction else 0
    schedule = Schedule(epochs, common.seed, common.batch_size, mixup)
    descents = [
        Descent(run.prior_lr, run.prior_momentum, run.kl_weight, run.optimizer == "adam") for run in runs
    ]

    def train(stack: slice) -> list[Fit]:
        if not common.learns_scales:
            return fit_prior_means(network, rows, schedule, descents[stack], validation)
        return fit_prior_distributions(
            network,
            rows,
            schedule,
            descents[stack],
            validation,
            objective=objective_of(common.prior_objective, common),
            scales=[run.prior_scale for run in runs[stack]],
            centred_at_zero=[run.pre_prior == "zero" for run in runs[stack]],
        )

    return in_stacks(network, rows.x[: common.batch_size], len(runs), train)


def learn_posteriors(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Learn each job's posterior from all training rows."""
    return _as_their_priors(_learn_posteriors, dataset, jobs, device)


def certify_posteriors(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Gather each job's evidence, with its test errors and baselines."""
    return _as_their_priors(_certify_posteriors, dataset, jobs, device)


def _as_their_priors(
    compute: Callable[[RunInputs, list[Job]], list[Output]], dataset: Dataset, jobs: list[Job], device: str
) -> list[Output]:
    """Give each job the inputs and the frozen weights that its prior learnt with."""
    priors, groups = [job.earlier["prior"] for job in jobs], defaultdict[str, list[int]](list)
    for place, prior in enumerate(priors):
        frozen = {name: sha256(a.tobytes()).hexdigest() for name, a in frozen_arrays(prior).items()}
        groups[json.dumps([prior.notes["preprocessing"], prior.notes.get("graph"), frozen])].append(place)
    outputs: dict[int, Output] = {}
    for places in groups.values():
        problem = RunInputs(dataset, jobs[0].settings, device, priors[places[0]])
        outputs.update(zip(places, compute(problem, [jobs[place] for place in places]), strict=True))
    return [outputs[place] for place in range(len(jobs))]


def _learn_posteriors(problem: RunInputs, jobs: list[Job]) -> list[Output]:
    common, network, rows = problem.settings, problem.network, problem.rows(problem.split.train)
    pause, device = jobs[0].pause, problem.device
    unseen = problem.rows(problem.split.certification) if common.posterior_validation or pause else None
    sampler = Sampler(network, rows.x[0], repeats=True) if pause else None
    space = Subspace(rows, common.directions, common.seed) if common.directions else None

    def train(stack: slice) -> list[Output]:
        own, paused = jobs[stack], None
        priors, noise = (
            [prior_of(job, device) for job in own],
            generator(common.seed, "posterior noise", network.device),
        )
        rungs = [
            job.resume for job in own if job.resume and f"noise.{noise.device.type}" in job.resume.arrays
        ]
        if len(rungs) == len(own):  # or else they start again, and come to the same
            noise.set_state(torch.tensor(rungs[0].arrays[f"noise.{noise.device.type}"]))
            fits = [paused_fit(rung, prior, device) for rung, prior in zip(rungs, priors, strict=True)]
            paused = own[0].resumed_at, fits
        fit = (
            partial(fit_heads, network, space)
            if space
            else partial(fit_posteriors, network, rows, noise=noise, paused=paused)
        )
        fits = fit(
            Schedule(common.epochs, common.seed, common.batch_size, pause=pause),
            [Descent(job.settings.lr, job.settings.momentum, adam=common.optimizer == "adam") for job in own],
            unseen if common.posterior_validation else None,
            priors=priors,
            objective=objective_of(common.objective, common),
            delta=common.delta,
        )
        if not (sampler and unseen):
            return [output_of(fit, "posterior") for fit in fits]
        return [_at_rung(*each, sampler, unseen, noise) for each in zip(own, fits, priors, strict=True)]

    return in_stacks(network, rows.x[: common.batch_size], len(jobs), train)


def _at_rung(
    job: Job, fit: Fit, prior: Gaussian, sampler: Sampler, unseen: Rows, noise: torch.Generator
) -> Output:
    """Score a paused run by a rough certificate. Its real one takes other draws, so this costs nothing."""
    run: PNNSettings = job.settings
    if fit.failure or not (fit.latest and job.pause):
        return output_of(fit, "posterior")
    draws = max(1, run.draws * job.pause // (3 * run.epochs))
    try:
        rough = certify(
            sampler,
            fit.latest,
            prior,
            unseen,
            draws=draws,
            seed=run.seed,
            delta=run.delta,
            delta_mc=run.delta_mc,
            stream="rung",
        )
    except DivergedError as error:
        return Output(
            curves=dict(fit.curves), failure=f"the posterior diverged by epoch {job.pause}: {error}"
        )
    return paused_output(fit, noise, float(rough))


def _certify_posteriors(problem: RunInputs, jobs: list[Job]) -> list[Output]:
    network, split, device = problem.network, problem.split, problem.device
    evaluation = Evaluation(network, problem.rows, problem.labels, split, repeats=True)
    sizes = {"n_train": len(split.train), "n_test": len(split.test), "parameters": network.size}
    of_priors: dict[tuple[int, float, int], Metrics] = {}  # each is scored once

    def evaluate(job: Job) -> Output:
        run: PNNSettings = job.settings
        prior, posterior = prior_of(job, device), gaussian_of(job.earlier["posterior"], device)
        options = run.model_dump(include={"draws", "seed", "delta", "delta_mc"})
        evidence = asdict(certify(evaluation.random, posterior, prior, evaluation.unseen, **options))
        if (same := (id(job.earlier["prior"]), run.prior_scale, run.test_passes)) not in of_priors:
            tested = evaluation.test_errors(prior, "prior", run.seed, run.test_passes)
            of_priors[same] = evaluation.baselines(prior) | tested
        del evidence["catoni"]
        tested = evaluation.test_errors(posterior, "posterior", run.seed, run.test_passes)
        return Output(evidence | tested | of_priors[same] | sizes)

    return [_unless_diverged(evaluate, job) for job in jobs]
