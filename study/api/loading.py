"""A finished run's prior and posterior, to look at and to draw networks from."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from boundlab.models.errors import InputError, in_python
from boundlab.models.files import path_of
from boundlab.models.pnn.network import Gaussian
from boundlab.models.serialization import Stored
from boundlab.models.tabular.preprocessing import Preprocessing
from study.families import Job, Output
from study.families.pnn import Networks
from study.families.pnn.export import network_of
from study.families.pnn.outputs import gaussian_of, prior_of
from study.fit.export import data_of, find_run
from study.storage.stage_cache import StageCache


@dataclass(frozen=True, eq=False, repr=False)
class Weights:
    """A Gaussian over the weights. `mean` and `scale` hold a tensor for each parameter's name.

    The weights are independent, except in a posterior with `directions`.
    """

    mean: dict[str, Tensor]
    scale: dict[str, Tensor]
    network: Callable[[], Stored]
    distribution: Gaussian

    def sample(self, seed: int | None = None) -> nn.Module:
        """Draw a network, which takes encoded rows. Without a seed, torch's own generator draws it."""
        source = None if seed is None else torch.Generator().manual_seed(seed)
        module = self.network().zeroed()
        nn.utils.vector_to_parameters(self.distribution.draw(source), module.parameters())
        return module


@dataclass(frozen=True, eq=False)
class LoadedRun:
    """A run's record and weights. A plain network is its own prior and posterior, with scales of 0."""

    id: str
    settings: dict[str, Any]
    metrics: dict[str, float]
    prior: Weights = field(repr=False)
    posterior: Weights = field(repr=False)
    classes: list[str]
    preprocessing: Preprocessing = field(repr=False)

    def encode(self, table: pd.DataFrame) -> Tensor:
        """Return rows as its networks take them. Their logits are in the order of `classes`."""
        return torch.from_numpy(self.preprocessing(table))


@in_python(runs="out")
def load_run(run_id: str, out: str | os.PathLike[str] = "runs") -> LoadedRun:
    """Return a finished run of networks, with its `prior` and `posterior`. It runs none of your code.

    >>> from study import run
    >>> runs = run({"grid": {"width": 8, "prior_epochs": 1, "epochs": 1, "draws": 9}}, data="digits")
    >>> posterior = load_run(runs["run_id"][0]).posterior
    >>> posterior.scale["0.weight"].shape[0], isinstance(posterior.sample(), nn.Module)
    (8, True)
    """
    family, _, logged = find_run(run_id, folder := path_of(out))
    stages = [output for key in logged.tags["stages"].split() if (output := StageCache(folder).get(key))]
    if len(stages) < len(family.stages):
        raise InputError(f"{folder} lacks a stage of run {run_id}. Restore its `stages` folder.")
    first, *later = stages
    known = {name: value for name, value in logged.settings.items() if name in family.settings.model_fields}
    settings: Any = family.settings().model_copy(update=known)
    if not (isinstance(family, Networks) and "preprocessing" in first.notes):
        raise InputError(f"run {run_id} stored no network to load. Use `boundlab export`.")
    preprocessing, classes = Preprocessing.from_json(first.notes["preprocessing"]), first.notes["classes"]

    @cache
    def network() -> Stored:
        needs_data = settings.architecture == "cnn4"
        shape = data_of(family, logged).description.image_shape if needs_data else None
        return network_of(settings.as_pnn(), first, shape, preprocessing.width, len(classes))

    prior = prior_of(Job(settings, {"prior": first}), "cpu") if later else gaussian_of(first)
    named = partial(_named, first)
    weights = [
        Weights(named(each.mean), named(each.deviations()), network, each)
        for each in (prior, gaussian_of(later[0]) if later else prior)
    ]
    recorded = logged.settings | dict.fromkeys(settings.lacking(logged.settings))
    return LoadedRun(logged.id, recorded, logged.metrics, weights[0], weights[1], classes, preprocessing)


def _named(first: Output, flat: Tensor) -> dict[str, Tensor]:
    shapes = {name.removeprefix("module."): torch.Size(s) for name, s in first.notes["parameters"].items()}
    parts = flat.split([shape.numel() for shape in shapes.values()])
    return {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
