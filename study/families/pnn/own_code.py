"""The user's network and objective in a PNN run."""

import random
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from boundlab.bounds import objectives
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import BayesByBackprop, Function, Objective, Quadratic
from boundlab.models.pnn.own_module import adapted, as_dense_chain
from boundlab.models.pnn.passes import is_dense
from boundlab.models.pnn.randomness import seeded
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.tabular.splits import Cut
from study.code.reference import Code
from study.data.dataset import Dataset
from study.families.pnn.costs import cut_of
from study.families.pnn.rows import preprocessing_of, warnings
from study.families.pnn.settings import NetworkSettings, PNNSettings
from study.families.settings import Pinned


def objective_of(name: str, settings: PNNSettings) -> Objective:
    """Return what a distribution over weights minimises."""
    given = settings.delta, settings.p_min
    if isinstance(name, Code):
        return Function(name.load(), *given)
    known: dict[str, Objective] = {
        "quad": Quadratic(*given),
        "bbb": BayesByBackprop(),
        "classic": Function(objectives.classic, *given),
        "lambda": Function(partial(objectives.with_lambda, rate=settings.bound_lambda), *given),
        "kl": Function(objectives.inverted_kl, *given),
    }
    return known[name]


def example_rows(inputs: int) -> Tensor:
    """Return made-up rows to try a network on. Real ones could shape it, through a lazy layer."""
    return torch.randn(8, inputs, generator=torch.Generator().manual_seed(0))


def module_of(code: Code, dataset: Dataset, inputs: int, seed: int, features: str) -> nn.Module:
    """Build the user's network. Each stage does, so every generator that it might use is seeded."""
    build, x, data = code.load(), example_rows(inputs), dataset.description
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        with seeded(seed, "initial weights", x.device):
            flat, _ = adapted(build, x, data.classes, data.image_shape if features == "none" else None)
            return as_dense_chain(flat, x) or flat
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def check_code(dataset: Dataset, run: NetworkSettings) -> list[str]:
    """Refuse code or an encoder that cannot work, and say how the network will run."""
    settings = run.as_pnn()
    if isinstance(run.features, Pinned):
        warnings(dataset, run)  # which fits the preprocessing
    if isinstance(code := settings.objective, Code):
        _check_objective(code, code.key)
    if isinstance(code := settings.architecture, Code):
        return [_check_network(code, code.key, dataset, cut_of(dataset.description, settings), run.features)]
    return []


@lru_cache(maxsize=64)
def _check_objective(code: Code, key: str) -> None:
    function, given = code.load(), [torch.tensor(value, requires_grad=True) for value in (0.2, 5.0)]
    with code.blamed("does not work as f(loss, kl, n, delta)"):
        value = function(*given, 1000, 0.025)
        if not (isinstance(value, Tensor) and value.numel() == 1 and value.requires_grad):
            raise TypeError("it must return a tensor of one number, computed from loss and kl with torch")


@lru_cache(maxsize=64)
def _check_network(code: Code, key: str, dataset: Dataset, cut: Cut, features: str) -> str:
    split = cut.split(pd.factorize(dataset.target.to_numpy(), sort=True)[0])
    inputs, data = preprocessing_of(dataset, split, features).width, dataset.description
    code.load()
    with code.blamed(
        f"does not suit {data.name}, which gives {inputs:,} inputs and {data.classes:,} classes"
    ):
        network, again = (Network(module_of(code, dataset, inputs, cut.seed, features)) for _ in range(2))
        x = example_rows(inputs)
        if not torch.equal(network.module(x), again.module(x)):
            raise ValueError(
                "two builds with one seed answer differently: draw with torch, and only to train"
            )
        vectorised = Sampler(network, x[0]).vectorised
    path = "the stacked path, as a dense chain" if is_dense(network.module) else "the stacked path"
    if not vectorised:
        path = "the plain path, a row at a time, as torch.vmap cannot follow it: slow, and with no export"
    remark = f"{code} has {network.size:,} random weights on {data.name}, and takes {path}."
    if not all(value.requires_grad for value in network.module.parameters()):
        remark += " A stored prior keeps its frozen weights. To load others, edit the code that names them."
    return remark
