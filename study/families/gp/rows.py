"""A data set, split at random and turned into numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models.preprocessing import Preprocessing
from models.streams import stream_seed
from study.data.dataset import Dataset
from study.families.gp.settings import GPSettings

Table = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class Rows:
    """Inputs and target of each part. `test` is None where there are no test rows."""

    train: Table
    test: Table | None

    @classmethod
    def of(cls, dataset: Dataset, settings: GPSettings) -> Self:
        """The split depends on the seed and the sizes alone, so every method sees the same rows."""
        rows = dataset.description.rows
        n_train, n_test = settings.sizes(rows)
        order = np.random.default_rng(stream_seed(settings.seed, "regression rows")).permutation(rows)
        train, test = order[:n_train], order[::-1][:n_test]
        numeric = [name for name, kind in dataset.inputs.dtypes.items() if kind.kind in "biuf"]
        x, y = dataset.inputs[numeric].to_numpy(np.float64), dataset.target.to_numpy(np.float64)
        if len(numeric) < dataset.inputs.shape[1]:
            texts = dataset.inputs.drop(columns=numeric)
            x = np.concatenate([x, Preprocessing.fit(texts.iloc[train])(texts)], axis=1)
        return cls((x[train], y[train]), (x[test], y[test]) if n_test else None)
