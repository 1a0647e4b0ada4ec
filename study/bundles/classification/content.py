"""A classifier's bundle: making one, and predicting with it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from models.bundle import Bundle
from models.stochastic.predictor import Predictor
from models.tabular.splits import Cut, Positions, Split
from study.bundles.base import decoding, describe_data
from study.data.blocks import read_blocks
from study.data.dataset import Dataset

SUMMARY = "certificate.json"


def labels_of(dataset: Dataset) -> tuple[Positions, list[Any]]:
    """Return each row's class number, and the labels in that order as the user wrote them."""
    numbers, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
    return numbers, [label if isinstance(label, int | float) else str(label) for label in classes.tolist()]


def pack(predictor: Predictor, summary: dict[str, Any], dataset: Dataset, cut: Cut, split: Split) -> Bundle:
    """Gather all that `predict` and `verify` need."""
    data = describe_data(dataset) | {"labels": labels_of(dataset)[1], "cut": asdict(cut)}
    files = {SUMMARY: summary, "data.json": data, "split.safetensors": vars(split), **predictor.to_files()}
    return Bundle("classification", files)


def predict(
    bundle: Bundle, path: Path, seed: int | None, warn: Callable[[str], object] = lambda warning: None
) -> Iterator[pd.DataFrame]:
    """Yield the labels of the file's rows, each predicted with weights of its own."""
    with decoding():
        predictor, data = Predictor.from_files(bundle), bundle["data.json"]
        labels = pd.Series(data["labels"], dtype=object)
        layout = {"target_position": data["target_position"], "image_shape": data["image_shape"]}
    layout["image_shape"] = layout["image_shape"] and tuple(layout["image_shape"])
    for place, block in enumerate(read_blocks(path, predictor.preprocessing, **layout, warn=warn)):
        yield labels.take(predictor.logits(block, seed, place).argmax(1).numpy()).to_frame("prediction")
