"""A data set and a run's settings, turned into tensors and a network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd
import torch
from numpy.typing import NDArray

from boundlab.models.pnn.architectures import cnn4, fcn, initialise
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.own_module import clause
from boundlab.models.serialization.graph import trace
from boundlab.models.stochastic.sampling import Sampler
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Positions, Split
from study.code.reference import Code
from study.data.dataset import Dataset
from study.families import Output
from study.families.pnn.own_code import example_rows, module_of
from study.families.pnn.rows import cut_of, preprocessing_of
from study.families.pnn.settings import PNNSettings


@dataclass(frozen=True)
class RunInputs:
    """The split, and the preprocessing that the prior's rows decide."""

    dataset: Dataset
    settings: PNNSettings
    device: str
    labels: Positions
    classes: list[str]
    split: Split
    preprocessing: Preprocessing

    @classmethod
    def of(
        cls, dataset: Dataset, settings: PNNSettings, device: str, preprocessing: Preprocessing | None = None
    ) -> Self:
        """Split the rows, and fit the preprocessing unless a stored prior brings its own."""
        data = dataset.description
        labels, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
        split = cut_of(data, settings).split(labels)
        preprocessing = preprocessing or preprocessing_of(dataset, split)
        return cls(dataset, settings, device, labels, [str(name) for name in classes], split, preprocessing)

    def rows(self, positions: Positions) -> Rows:
        """Return these rows, ready for the network."""
        blocks = [positions[start : start + 4096] for start in range(0, max(1, len(positions)), 4096)]
        x = torch.cat([torch.from_numpy(self.preprocessing(self.dataset.inputs.iloc[b])) for b in blocks])
        return Rows(x.to(self.device), torch.from_numpy(self.labels[positions]).to(self.device))

    def network(self) -> Network:
        """Return the network at its initial weights, which depend on the seed alone."""
        settings, image_shape = self.settings, self.dataset.description.image_shape
        if isinstance(code := settings.architecture, Code):
            return Network(
                module_of(code, self.dataset, self.preprocessing.width, settings.seed), self.device
            )
        if settings.architecture == "cnn4" and image_shape:
            module = cnn4(image_shape, len(self.classes), dropout=settings.dropout)
        else:
            module = fcn(
                self.preprocessing.width,
                len(self.classes),
                width=settings.width,
                depth=settings.depth,
                dropout=settings.dropout,
            )
        return Network(initialise(module, settings.seed), self.device)

    def keep_graph(self, output: Output) -> None:
        """Add the user's network to a first stage's output as data, so that exporting needs no code."""
        output.notes |= self._graph[0]
        output.arrays |= self._graph[1]

    @cached_property
    def _graph(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        if not isinstance(self.settings.architecture, Code):
            return {}, {}
        network, x = replace(self, device="cpu").network(), example_rows(self.preprocessing.width)
        try:
            if not Sampler(network, x[0]).vectorised:
                raise ValueError("what it does depends on the values in a row")
            graph = trace(network.module, x)
        except Exception as error:  # it still trains
            return {"no_graph": clause(error)}, {}
        fixed = {
            slot: t for slot, t in graph.tensors.items() if graph.layout["names"][slot] not in network.shapes
        }
        layout = graph.layout | {"learnt": list(network.shapes)}
        return {"graph": layout}, {f"graph.{slot}": tensor.numpy() for slot, tensor in fixed.items()}
