"""Which rows shape a run's prior, and what they show against its certificate. None of this needs torch."""

from functools import lru_cache

import pandas as pd

from boundlab.models.tabular.diagnostics import column_warnings
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.splits import Cut, Split
from study.data.dataset import Dataset, Description
from study.families.pnn.settings import VALIDATION_SHARE, NetworkSettings, PNNSettings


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


def preprocessing_of(dataset: Dataset, split: Split) -> Preprocessing:
    """Fit the preprocessing to the prior's rows."""
    return Preprocessing.fit(
        dataset.inputs.iloc[split.seen_by_prior],
        pooled=bool(dataset.description.image_shape),
        mark_missing=False,  # marks would change what a released stage key computes
        classes=True,
        reading=dataset.reading,
    )


def warnings(dataset: Dataset, run: NetworkSettings) -> list[str]:
    """Say what the table shows against a run's result."""
    return _warnings(dataset, cut_of(dataset.description, run.as_pnn()))


@lru_cache(maxsize=64)
def _warnings(dataset: Dataset, cut: Cut) -> list[str]:
    labels = pd.factorize(dataset.target.to_numpy(), sort=True)[0]
    split = cut.split(labels)
    return column_warnings(dataset.inputs, preprocessing_of(dataset, split))
