"""Which rows shape a run's prior, and what they show against its certificate."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from boundlab.bounds.promise import BY_CLASS
from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from boundlab.models.tabular.diagnostics import column_warnings
from boundlab.models.tabular.encoders.base import Task
from boundlab.models.tabular.encoders.features import FixedFeatures
from boundlab.models.tabular.preprocessing import Preprocessing
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
from boundlab.models.tabular.roles import Roles
from boundlab.models.tabular.splits import Cut, Split
from study.data.dataset import Dataset
from study.families.pnn.costs import cut_of
from study.families.pnn.settings import SCATTERINGS, NetworkSettings
from study.families.settings import Pinned

_STRATIFIED = (
    f"The test rows were stratified, so the bounds are on the error{BY_CLASS}. For the plain error, "
    "pass --set stratify_test=false."
)


def pinned(name: str, folder: Path) -> Pinned:
    """Return a pretrained encoder's name, with its checkpoint. A path starts at `folder`."""
    beside = folder / path_of(name)
    checkpoint = Checkpoint.find(str(beside) if os.path.isdir(beside) else name)  # noqa: PTH112
    found = Pinned(name if checkpoint.revision else checkpoint.name)
    found.key, found.content = checkpoint.key, checkpoint
    return found


def preprocessing_of(dataset: Dataset, split: Split, features: str) -> Preprocessing:
    """Fit the preprocessing to the prior's rows. Fixed features of one image need none."""
    data, source = dataset.description, dict[str, Any]()
    if features in SCATTERINGS:
        source = {"scattering": {"name": features}}
    elif features != "none":
        source = {
            "checkpoint": (features if isinstance(features, Pinned) else pinned(features, Path())).content
        }
    if source and data.is_of_images:
        columns = [*map(str, dataset.inputs.columns)]
        fixed = FixedFeatures(columns=columns, shape=[*(data.image_shape or ())], **source)
        return Preprocessing([fixed], columns, reading=dataset.reading)
    seen = dataset.inputs.iloc[split.seen_by_prior]
    if (
        source
        and source["checkpoint"].modality not in Roles.of(seen, Task(dataset.reading, True)).kinds.values()
    ):
        raise InputError(
            f"the prior's {len(seen)} rows of {data.name} do not show which column {features} should read. "
            "State its type under `types` in the study file."
        )
    fitted = Preprocessing.fit(
        seen,
        pooled=bool(data.image_shape),
        mark_missing=False,  # marks would change what a released stage key computes
        classes=True,
        reading=replace(dataset.reading, encoder=str(features)),
    )
    return fitted.with_checkpoints(dict.fromkeys(fitted.checkpoints, source.get("checkpoint")))


def warnings(dataset: Dataset, run: NetworkSettings) -> list[str]:
    """Say what the table shows against a run's result."""
    return _warnings(dataset, cut_of(dataset.description, run.as_pnn()), run.features)


@lru_cache(maxsize=64)
def _warnings(dataset: Dataset, cut: Cut, features: str) -> list[str]:
    labels = pd.factorize(dataset.target.to_numpy(), sort=True)[0]
    split = cut.split(labels)
    found = column_warnings(dataset.inputs, preprocessing_of(dataset, split, features))
    if isinstance(features, Pinned):
        found.append(f"The results hold provided that the encoder {features} never saw these rows.")
    return found + stratified_warning(cut)


def stratified_warning(cut: Cut) -> list[str]:
    """Say what the bounds are of, if labels chose the test rows."""
    certifies = cut.prior_fraction < 1
    return [_STRATIFIED] if certifies and cut.stratify_test and not cut.test_rows else []
