"""What every kind of bundle has: a description of its table, and one error for bad content."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from boundlab.models.bundle import BundleError
from boundlab.models.errors import InputError
from boundlab.models.tabular.fingerprint import json_labels
from boundlab.models.tabular.splits import Positions
from study.data.dataset import Dataset


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """Say which table a bundle is about, and how to read it again."""
    target = {"target": dataset.target.name, "target_position": dataset.target_position}
    return (
        asdict(dataset.description)
        | target
        | {"options": dataset.options.stated, "notes": list(dataset.notes)}
    )


def labels_of(dataset: Dataset) -> tuple[Positions, list[Any]]:
    """Return each row's class number, and the labels in that order as the user wrote them."""
    numbers, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
    return numbers, json_labels(classes)


def describe_classes(dataset: Dataset) -> dict[str, Any]:
    """Say which table a classifier's bundle is about."""
    return describe_data(dataset) | {"labels": labels_of(dataset)[1]}


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Turn any damage that the block finds in a user's bundle or log into advice."""
    try:
        yield
    except BundleError as error:
        raise InputError(f"cannot use {folder}: {error}. Copy or make it again.") from None


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever malformed content makes go wrong into a BundleError."""
    try:
        yield
    except (BundleError, InputError):
        raise
    except (ArithmeticError, LookupError, RuntimeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise BundleError(f"its content is malformed: {reason}") from error
    except (AttributeError, TypeError) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise BundleError(
            "its content is malformed, or else Boundlab has a fault of its own, which you may report "
            f"({Path(place.filename).name}, line {place.lineno}: {str(error)[:300]})"
        ) from error
