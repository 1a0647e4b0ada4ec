"""Refusing, before anything runs, a table or a setting that a classifier cannot use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from boundlab.models.errors import InputError
from study.families.pnn.costs import Sizes, cut_of
from study.families.settings import Pinned

if TYPE_CHECKING:
    from study.data.dataset import Dataset, Description
    from study.families.pnn.settings import NetworkSettings

_MOST_CLASSES = 1000
_MOST_PARAMETERS = 200_000_000
_SMALLEST_IMAGE = 6  # two 3x3 convolutions and a 2x2 pool leave one pixel of it


def check_data(dataset: Dataset) -> None:
    """Refuse a target that is not a set of classes, and inputs that say nothing."""
    data, target = dataset.description, dataset.target
    where = f"the target {target.name!r} of {data.name}"
    if data.classes < 2:
        raise InputError(f"{where} has only one class. Name another column with --target.")
    fractional = target.dtype.kind == "f" and bool((target % 1 != 0).any())
    if data.classes > min(_MOST_CLASSES, data.rows / 2) or (fractional and data.classes > 20):
        raise InputError(
            f"{where} has {data.classes:,} different values in {data.rows:,} rows, so it does not look like "
            f"classes (at most {_MOST_CLASSES:,}). Name the column of labels with --target, or use "
            "boundlab regress to predict a quantity."
        )
    dataset.check_inputs()


def check_run(data: Description, settings: NetworkSettings) -> None:
    """Refuse settings that leave a part of the split empty, or a network that does not suit the rows."""
    settings = settings.as_pnn()
    if settings.architecture == "cnn4" and (
        data.image_shape is None or min(data.image_shape[1:]) < _SMALLEST_IMAGE
    ):
        raise InputError(
            f"architecture=cnn4 needs images of at least {_SMALLEST_IMAGE} pixels a side, and {data.name} is "
            "not known to hold any. Use architecture=fcn, or state its image_shape under `datasets` in a "
            "study file."
        )
    if settings.features != "none":
        _check_features(data, settings)
    sizes, needs_rows = Sizes.of(data, settings), settings.prior_fraction or cut_of(data, settings).scaler
    if (needs_rows and sizes.prior < 2) or (sizes.certification < 2 and settings.prior_fraction < 1):
        raise InputError(
            f"{data.name} has too few rows for these fractions: of {data.rows:,}, the prior would get "
            f"{sizes.prior} and the certificate {sizes.certification}. Bring more rows, or change "
            "train_fraction, prior_fraction or test_fraction."
        )
    if sizes.parameters > _MOST_PARAMETERS:
        raise InputError(
            f"the network would have {sizes.parameters:,} parameters, and the limit is {_MOST_PARAMETERS:,}. "
            "Lower width or depth."
        )


def _check_features(data: Description, settings: NetworkSettings) -> None:
    if settings.architecture == "cnn4":
        raise InputError("architecture=cnn4 needs pixels, which `features` replaces. Use fcn or linear.")
    name = settings.features
    needs = name.content.modality if isinstance(name, Pinned) else "image alone"
    is_suited = needs != "text" and data.is_of_images and (data.image_shape or (1,))[0] in (1, 3)
    if not (is_suited or needs in data.kinds):
        wanted = "a column of free text" if needs == "text" else "rows that are grey or RGB images"
        raise InputError(
            f"features={name} needs {wanted}, and {data.name} is not known to have that. Drop `features`, or "
            "describe the table under `datasets` in a study file."
        )
