"""A data set and a run's settings, turned into tensors and a network."""

from functools import cached_property

import pandas as pd
import torch

from boundlab.models.pnn.architectures import cnn4, fcn, initialise, linear
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Rows
from boundlab.models.pnn.training import Fit
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.pretrained.spreading import encode_here
from boundlab.models.tabular.splits import Positions
from study.code.reference import Code
from study.data.dataset import Dataset
from study.families import Output
from study.families.pnn.costs import cut_of
from study.families.pnn.outputs import output_of, record, restore
from study.families.pnn.own_code import example_rows, module_of
from study.families.pnn.rows import preprocessing_of
from study.families.pnn.settings import PNNSettings

_ROWS_AT_ONCE = 4096


class RunInputs:
    """The split, and the preprocessing: a stored prior's own, or else fitted to the prior's rows."""

    def __init__(
        self, dataset: Dataset, settings: PNNSettings, device: str, prior: Output | None = None
    ) -> None:
        self.dataset, self.settings, self.device, self.prior = dataset, settings, device, prior
        self.labels, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
        self.classes = [*map(str, classes)]
        self.split = cut_of(dataset.description, settings).split(self.labels)
        self.preprocessing = (
            Preprocessing.from_json(prior.notes["preprocessing"])
            if prior
            else preprocessing_of(dataset, self.split, settings.features)
        )

    def rows(self, positions: Positions) -> Rows:
        """Return these rows, ready for the network."""
        x = torch.empty(len(positions), self.preprocessing.width)
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            table = self.dataset.inputs.iloc[positions[block]]
            for each in self.preprocessing.pretrained.values():  # so that no later stage encodes them again
                assert each.checkpoint
                encode_here(each.checkpoint, each.items(table.rename(columns=str)).tolist())
            x[block] = torch.from_numpy(self.preprocessing(table))
        return Rows(x.to(self.device), torch.from_numpy(self.labels[positions]).to(self.device))

    @cached_property
    def network(self) -> Network:
        """The network at its initial weights, which depend on the seed alone."""
        run, shape = self.settings, self.dataset.description.image_shape
        inputs, classes = self.preprocessing.width, len(self.classes)
        if isinstance(run.architecture, Code):
            own = Network(module_of(run.architecture, self.dataset, inputs, run.seed, run.features))
            if self.prior:
                restore(own, self.prior, example_rows(inputs))
            return Network(own.module, self.device)
        if run.architecture == "linear":
            return Network(linear(inputs, classes), self.device)
        if run.architecture == "cnn4" and shape:
            module = cnn4(shape, classes, dropout=run.dropout)
        else:
            module = fcn(inputs, classes, width=run.width, depth=run.depth, dropout=run.dropout)
        return Network(initialise(module, run.seed), self.device)

    def first_output(self, fit: Fit) -> Output:
        """Return a fit as a first stage's output, with all that later stages and a bundle must share."""
        output = output_of(fit, "prior")
        output.arrays |= self._recorded.arrays
        output.notes = self._recorded.notes | {
            "classes": self.classes,
            "parameters": {name: list(shape) for name, shape in self.network.shapes.items()},
            "preprocessing": self.preprocessing.to_json(),
        }
        return output

    @cached_property
    def _recorded(self) -> Output:
        if not isinstance(self.settings.architecture, Code):
            return Output()
        return record(Network(self.network.module), example_rows(self.preprocessing.width))
