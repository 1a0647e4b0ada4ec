"""A data set and a run's settings, turned into tensors and a network."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
import torch

from models.pnn.architectures import cnn4, fcn, initialise
from models.pnn.network import Network
from models.pnn.objectives import Rows
from models.preprocessing import Preprocessing
from models.split import Cut, Positions, Split
from study.data.dataset import Dataset, Description
from study.families.pnn.settings import VALIDATION_SHARE, PNNSettings


def cut_of(data: Description, settings: PNNSettings) -> Cut:
    """Return how a run splits its rows."""
    return Cut(
        seed=settings.seed,
        prior_fraction=settings.prior_fraction,
        test_fraction=settings.test_fraction,
        test_rows=data.test_rows,
        stratify_test=settings.stratify_test,
        train_fraction=settings.train_fraction,
        validation=VALIDATION_SHARE * settings.prior_validation,
    )


@dataclass(frozen=True)
class Problem:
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
        # Marks for missing values would change what a released stage key computes.
        preprocessing = preprocessing or Preprocessing.fit(
            dataset.inputs.iloc[split.seen_by_prior], pooled=bool(data.image_shape), mark_missing=False
        )
        return cls(dataset, settings, device, labels, [str(name) for name in classes], split, preprocessing)

    def rows(self, positions: Positions) -> Rows:
        """Return these rows, ready for the network."""
        blocks = [positions[start : start + 4096] for start in range(0, max(1, len(positions)), 4096)]
        x = torch.cat([torch.from_numpy(self.preprocessing(self.dataset.inputs.iloc[b])) for b in blocks])
        return Rows(x.to(self.device), torch.from_numpy(self.labels[positions]).to(self.device))

    def network(self) -> Network:
        """Return the network at its initial weights, which depend on the seed alone."""
        settings, image_shape = self.settings, self.dataset.description.image_shape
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
