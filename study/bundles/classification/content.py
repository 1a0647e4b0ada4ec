"""A classifier's bundle: predicting with it."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from boundlab.models.bundle import Bundle
from boundlab.models.serving import Classifier
from study.bundles.base import Request, decoding


def predict(
    bundle: Bundle, path: Path, seed: int | None, request: Request | None = None
) -> Iterator[pd.DataFrame]:
    """Yield the labels of the file's rows. A stochastic classifier gives each row weights of its own."""
    with decoding():
        model, asked = Classifier.of(bundle, seed), request or Request()

    def answer(block: pd.DataFrame, place: int) -> pd.DataFrame:
        places, chances = model.answer(block, place)
        found = pd.DataFrame({"prediction": pd.Series(model.labels(places).tolist(), dtype=object)})
        names = [f"probability_{label}" for label in model.classes_]
        return found.join(pd.DataFrame(chances, columns=names)) if asked.probabilities else found

    return asked.answers(bundle, path, model.preprocessing, answer)
