"""The three stages of a PNN run, as workers compute them. The jobs of one call share their shape."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict

import torch

from models.pnn.memory import in_stacks
from models.pnn.objectives import BayesByBackprop, Quadratic
from models.pnn.posterior import certify, fit_posteriors
from models.pnn.prior import fit_prior_distributions, fit_prior_means
from models.pnn.schedule import Descent, Schedule
from models.pnn.training import Fit
from models.stochastic.evaluation import Evaluation
from models.stochastic.gaussian import DivergedError, Gaussian
from models.tabular.preprocessing import Preprocessing
from study.data.dataset import Dataset
from study.families import Job, Output
from study.families.pnn.problem import RunInputs
from study.families.pnn.settings import PNNSettings
from study.families.stages import Metrics


def learn_priors(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Learn each job's prior from the prior's rows."""
    runs: list[PNNSettings] = [job.settings for job in jobs]
    common = runs[0]
    problem = RunInputs.of(dataset, common, device)
    network, rows = problem.network(), problem.rows(problem.split.prior)
    validation = problem.rows(problem.split.validation) if common.prior_validation else None
    mixup = common.mixup_alpha if common.prior_objective == "mixup" else 0
    schedule = Schedule(
        common.prior_epochs if common.prior_fraction else 0, common.seed, common.batch_size, mixup
    )
    descents = [Descent(run.prior_lr, run.prior_momentum, run.kl_weight) for run in runs]

    def train(stack: slice) -> list[Fit]:
        if not common.learns_scales:
            return fit_prior_means(network, rows, schedule, descents[stack], validation)
        return fit_prior_distributions(
            network,
            rows,
            schedule,
            descents[stack],
            validation,
            objective=BayesByBackprop() if common.prior_objective == "bbb" else _quadratic(common),
            scales=[run.prior_scale for run in runs[stack]],
            centred_at_zero=[run.pre_prior == "zero" for run in runs[stack]],
        )

    fits = in_stacks(network, rows.x[: common.batch_size], len(runs), train)
    outputs = [output_of(fit, "prior") for fit in fits]
    for output in outputs:
        output.notes = {
            "classes": problem.classes,
            "parameters": {name: list(shape) for name, shape in network.shapes.items()},
            "preprocessing": problem.preprocessing.to_json(),
        }
    return outputs


def learn_posteriors(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Learn each job's posterior from all training rows."""
    return _as_their_priors(_learn_posteriors, dataset, jobs, device)


def certify_posteriors(dataset: Dataset, jobs: list[Job], device: str) -> list[Output]:
    """Gather each job's evidence, with its test errors and baselines."""
    return _as_their_priors(_certify_posteriors, dataset, jobs, device)


def _as_their_priors(
    compute: Callable[[RunInputs, list[Job]], list[Output]], dataset: Dataset, jobs: list[Job], device: str
) -> list[Output]:
    """Give each job the inputs that its prior learnt from. Those of two releases may differ."""
    groups: dict[str, list[int]] = defaultdict(list)
    for place, job in enumerate(jobs):
        groups[json.dumps(job.earlier["prior"].notes["preprocessing"])].append(place)
    outputs: dict[int, Output] = {}
    for stored, places in groups.items():
        problem = RunInputs.of(dataset, jobs[0].settings, device, Preprocessing.from_json(json.loads(stored)))
        outputs.update(zip(places, compute(problem, [jobs[place] for place in places]), strict=True))
    return [outputs[place] for place in range(len(jobs))]


def _learn_posteriors(problem: RunInputs, jobs: list[Job]) -> list[Output]:
    common, network, rows = problem.settings, problem.network(), problem.rows(problem.split.train)
    validation = problem.rows(problem.split.certification) if common.posterior_validation else None

    def train(stack: slice) -> list[Output]:
        fits = fit_posteriors(
            network,
            rows,
            Schedule(common.epochs, common.seed, common.batch_size),
            [Descent(job.settings.lr, job.settings.momentum) for job in jobs[stack]],
            validation,
            priors=[_prior(job, problem.device) for job in jobs[stack]],
            objective=_quadratic(common),
        )
        return [output_of(fit, "posterior") for fit in fits]

    return in_stacks(network, rows.x[: common.batch_size], len(jobs), train)


def _certify_posteriors(problem: RunInputs, jobs: list[Job]) -> list[Output]:
    network, split, device = problem.network(), problem.split, problem.device
    evaluation = Evaluation(network, problem.rows, problem.labels, split, repeats=True)
    sizes = {"n_train": len(split.train), "n_test": len(split.test), "parameters": network.size}
    of_priors: dict[tuple[int, float, int], Metrics] = {}  # each is scored once

    def evaluate(job: Job) -> Metrics:
        run: PNNSettings = job.settings
        prior, posterior = _prior(job, device), gaussian_of(job.earlier["posterior"], device)
        options = run.model_dump(include={"draws", "seed", "delta", "delta_mc"})
        evidence = asdict(certify(evaluation.random, posterior, prior, evaluation.unseen, **options))
        if (same := (id(job.earlier["prior"]), run.prior_scale, run.test_passes)) not in of_priors:
            tested = evaluation.test_errors(prior, "prior", run.seed, run.test_passes)
            of_priors[same] = evaluation.baselines(prior) | tested
        del evidence["catoni"]
        tested = evaluation.test_errors(posterior, "posterior", run.seed, run.test_passes)
        return evidence | tested | of_priors[same] | sizes

    outputs = []
    for job in jobs:
        try:
            outputs.append(Output(evaluate(job)))
        except DivergedError as error:
            outputs.append(Output(failure=f"the run diverged: {error}"))
    return outputs


def _quadratic(settings: PNNSettings) -> Quadratic:
    return Quadratic(settings.delta, settings.p_min)


def output_of(fit: Fit, stage: str) -> Output:
    """Turn what training left into what the store keeps."""
    if fit.failure:
        return Output(curves=dict(fit.curves), failure=fit.failure)
    tensors = {"mean": fit.weights.mean, "scale": fit.weights.scale}
    tensors |= {f"buffers.{name}": value for name, value in fit.weights.buffers.items()}
    arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
    return Output({f"{stage}_epoch_kept": fit.epoch}, dict(fit.curves), arrays)


def gaussian_of(output: Output, device: str = "cpu") -> Gaussian:
    """Undo `output_of`."""
    tensors = {name: torch.tensor(value, device=device) for name, value in output.arrays.items()}
    mean, scale = tensors.pop("mean"), tensors.pop("scale")
    return Gaussian(mean, scale, {name.removeprefix("buffers."): value for name, value in tensors.items()})


def _prior(job: Job, device: str) -> Gaussian:
    learnt = gaussian_of(job.earlier["prior"], device)
    return learnt if job.settings.learns_scales else learnt.with_scale(job.settings.prior_scale)
