"""A stage's output as a fit's weights, and back."""

from collections import defaultdict
from dataclasses import replace

import torch

from boundlab.models.pnn.network import Gaussian
from boundlab.models.pnn.training import Fit
from study.families import Job, Output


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
    buffers = {name.removeprefix("buffers."): t for name, t in tensors.items() if name.startswith("buffers.")}
    return Gaussian(tensors["mean"], tensors["scale"], buffers)


def prior_of(job: Job, device: str) -> Gaussian:
    """Return a job's prior, at its scale."""
    learnt = gaussian_of(job.earlier["prior"], device)
    return learnt if job.settings.learns_scales else learnt.with_scale(job.settings.prior_scale)


def paused_output(fit: Fit, noise: torch.Generator, score: float) -> Output:
    """Keep a posterior at a rung. Only one that validation has chosen has other weights than its state's."""
    assert fit.state is not None
    arrays = output_of(fit, "posterior").arrays if fit.epoch else {}
    arrays |= {"state": fit.state.cpu().numpy(), f"noise.{noise.device.type}": noise.get_state().numpy()}
    return Output({"rung_score": score}, dict(fit.curves), arrays, {"kept": [fit.epoch, repr(fit.score)]})


def paused_fit(output: Output, prior: Gaussian, device: str) -> Fit:
    """Undo `paused_output`."""
    (epoch, score), curves = output.notes["kept"], {name: list(c) for name, c in output.curves.items()}
    fit = Fit(gaussian_of(output, device) if epoch else prior, epoch, float(score), defaultdict(list, curves))
    return replace(fit, state=torch.tensor(output.arrays["state"], device=device))
