"""What a stage stores of a fit, and of the user's network, and how later stages get those back.

The user's code may read files, such as a backbone's weights, which can change while its key does not. So the
first stage stores all that is not random, and what follows uses that copy.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from boundlab.models.pnn.narrowed import distribution
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.own_module import clause
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.pnn.training import Fit
from boundlab.models.serialization import Stored
from boundlab.models.serialization.graph import trace
from study.families import Job, Output

_WEIGHTS = {"mean", "scale", "narrowing"}


def output_of(fit: Fit, stage: str) -> Output:
    """Turn what training left into what the store keeps."""
    if fit.failure:
        return Output(curves=dict(fit.curves), failure=fit.failure)
    tensors = fit.weights.tensors() | {f"buffers.{name}": t for name, t in fit.weights.buffers.items()}
    arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
    return Output({f"{stage}_epoch_kept": fit.epoch}, dict(fit.curves), arrays)


def gaussian_of(output: Output, device: str = "cpu") -> Gaussian:
    """Undo `output_of`."""
    tensors = {name: torch.tensor(value, device=device) for name, value in output.arrays.items()}
    buffers = {name.removeprefix("buffers."): t for name, t in tensors.items() if name.startswith("buffers.")}
    return distribution({name: tensors[name] for name in tensors.keys() & _WEIGHTS}, buffers)


def prior_of(job: Job, device: str) -> Gaussian:
    """Return a job's prior, at its scale."""
    learnt = gaussian_of(job.earlier["prior"], device)
    return learnt if job.settings.learns_scales else learnt.with_scale(job.settings.prior_scale)


def paused_output(fit: Fit, noise: torch.Generator, score: float) -> Output:
    """Keep a posterior at a rung. Only one that validation has chosen has other weights than its state's."""
    if fit.state is None:
        return Output({"rung_score": score}, dict(fit.curves))
    arrays = output_of(fit, "posterior").arrays if fit.epoch else {}
    arrays |= {"state": fit.state.cpu().numpy(), f"noise.{noise.device.type}": noise.get_state().numpy()}
    return Output({"rung_score": score}, dict(fit.curves), arrays, {"kept": [fit.epoch, repr(fit.score)]})


def paused_fit(output: Output, prior: Gaussian, device: str) -> Fit:
    """Undo `paused_output`."""
    (epoch, score), curves = output.notes["kept"], {name: list(c) for name, c in output.curves.items()}
    fit = Fit(gaussian_of(output, device) if epoch else prior, epoch, float(score), defaultdict(list, curves))
    return replace(fit, state=torch.tensor(output.arrays["state"], device=device))


def record(network: Network, x: Tensor) -> Output:
    """Return the network as data, so that exporting needs no code, or else its frozen weights alone."""
    try:
        if not Sampler(network, x[0]).vectorised:
            raise ValueError("what it does depends on the values in a row")
        graph = trace(network.module, x)
    except Exception as error:  # it still trains
        frozen = {f"frozen.{name}": value.numpy() for name, value in _frozen(network).items()}
        return Output(arrays=frozen, notes={"no_graph": clause(error)})
    fixed = {
        slot: t for slot, t in graph.tensors.items() if graph.layout["names"][slot] not in network.shapes
    }
    return Output(
        arrays={f"graph.{slot}": tensor.numpy() for slot, tensor in fixed.items()},
        notes={"graph": graph.layout | {"learnt": list(network.shapes)}},
    )


def frozen_arrays(first: Output) -> dict[str, NDArray[Any]]:
    """Return the arrays that `record` added to a first stage."""
    return {name: value for name, value in first.arrays.items() if name.startswith(("frozen.", "graph."))}


def stored_network(first: Output) -> Stored:
    """Return the recorded network. Buffers, such as BatchNorm's, are as the prior left them."""
    layout, arrays = first.notes["graph"], first.arrays
    slots = {slot: name for slot, name in layout["names"].items() if f"graph.{slot}" in arrays}
    fixed = {slot: arrays.get(f"buffers.{name}", arrays[f"graph.{slot}"]) for slot, name in slots.items()}
    return Stored("random-graph", layout, {slot: torch.tensor(value) for slot, value in fixed.items()})


def restore(network: Network, first: Output, x: Tensor) -> None:
    """Put the recorded weights into a new build, and refuse one that still computes something else."""
    slots = {name: slot for slot, name in first.notes.get("graph", {}).get("names", {}).items()}
    for name, value in _frozen(network).items():
        stored = first.arrays.get(f"graph.{slots[name]}" if name in slots else f"frozen.{name}")
        if stored is not None:
            value.copy_(torch.tensor(stored))
    if not slots:
        return
    prior, recorded = gaussian_of(first), Network(stored_network(first).zeroed())
    with torch.no_grad():
        then = recorded(recorded.named(prior.mean), {}, x)
        now = torch.cat([network(network.named(prior.mean), prior.buffers, row[None]) for row in x])
    if not torch.allclose(now, then, rtol=1e-3, atol=1e-3 * float(then.abs().max())):
        raise ValueError(
            "the network no longer computes what its stored prior did, so something that it reads has "
            "changed. Restore that, or edit the network's code, which makes it a new prior"
        )


def _frozen(network: Network) -> dict[str, Tensor]:
    return {name: value for name, value in network.module.named_parameters() if not value.requires_grad}
