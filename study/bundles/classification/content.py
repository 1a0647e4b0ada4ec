"""A classifier's bundle: making one, and predicting with it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from models.bundle import Bundle
from models.stochastic.predictor import Predictor
from models.tabular.splits import Cut, Positions, Split
from study.bundles.base import Request, decoding, describe_data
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
    bundle: Bundle, path: Path, seed: int | None, request: Request | None = None
) -> Iterator[pd.DataFrame]:
    """Yield the labels of the file's rows, each predicted with weights of its own."""
    with decoding():
        predictor, labels = (
            Predictor.from_files(bundle),
            pd.Series(bundle["data.json"]["labels"], dtype=object),
        )
    asked = request or Request()

    def answer(block: pd.DataFrame, place: int) -> pd.DataFrame:
        logits = predictor.logits(block, seed, place)
        found = pd.DataFrame({"prediction": labels.take(logits.argmax(1).numpy()).to_numpy()})
        return (
            with_probabilities(found, logits.double().softmax(1).numpy(), labels)
            if asked.probabilities
            else found
        )

    return asked.answers(bundle, path, predictor.preprocessing, answer)


def with_probabilities(found: pd.DataFrame, chances: np.ndarray, labels: Iterable[Any]) -> pd.DataFrame:
    """Add a column for each label."""
    return found.join(pd.DataFrame(chances, columns=[f"probability_{label}" for label in labels]))
