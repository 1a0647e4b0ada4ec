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
    preprocessing: Preprocessing

    @classmethod
    def of(cls, dataset: Dataset, settings: GPSettings, preprocessing: Preprocessing | None = None) -> Self:
        """The split depends on the seed and the sizes alone, so every method sees the same rows."""
        rows = dataset.description.rows
        n_train, n_test = settings.sizes(rows)
        order = np.random.default_rng(stream_seed(settings.seed, "regression rows")).permutation(rows)
        train, test = order[:n_train], order[::-1][:n_test]
        # Marks for missing values are safe here, since earlier releases refused such a table.
        preprocessing = preprocessing or Preprocessing.fit(dataset.inputs.iloc[train])
        x, y = preprocessing.unscaled(dataset.inputs), dataset.target.astype("float64").to_numpy()
        return cls((x[train], y[train]), (x[test], y[test]) if n_test else None, preprocessing)
