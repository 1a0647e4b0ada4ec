"""A Gaussian process's bundle: making one, and predicting with it."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from models import GPRegressor
from models.bundle import Bundle
from models.gp.persistence import SavedGP
from models.gp.scores import SCORES
from study.bundles.base import Request, decoding, describe_data
from study.bundles.regression.rows import RegressionCut, RegressionRows, Table
from study.data.dataset import Dataset
from study.errors import InputError

SUMMARY = "fit.json"


def fit_figures(model: GPRegressor) -> dict[str, Any]:
    """Return the figures that need only the training rows."""
    return {
        "method": model.method_,
        "n_train": model.n_train_,
        "lml_lower": model.lml_lower_,
        "lml_upper": model.lml_upper_,
        "noise": model.noise_,
        "noise_std": math.sqrt(model.noise_) * model.target_scale_,
    }


def held_out_figures(model: GPRegressor, test: Table | None) -> dict[str, Any]:
    """Score the test rows, if there are any."""
    return (
        {"n_test": len(test[1]), **model.evaluate(*test)} if test else {"n_test": 0} | dict.fromkeys(SCORES)
    )


def pack(
    model: GPRegressor, rows: RegressionRows, summary: dict[str, Any], dataset: Dataset, cut: RegressionCut
) -> Bundle:
    """Gather all that `predict` and `verify` need."""
    saved = SavedGP.of(model, *rows.train)
    files = {
        SUMMARY: summary,
        "data.json": describe_data(dataset) | {"cut": asdict(cut)},
        "preprocessing.json": rows.preprocessing.to_json(),
        "model.json": saved.settings,
        "rows.safetensors": {"x": saved.x, "y": saved.y},
        "weights.safetensors": saved.arrays,
    }
    return Bundle("regression", files)


def predict(
    bundle: Bundle, path: Path, seed: int | None, request: Request | None = None
) -> Iterator[pd.DataFrame]:
    """Yield the mean and the standard deviation, noise included, of each row's target. Nothing is random."""
    with decoding():
        preprocessing, saved = SavedGP.in_bundle(bundle)
    asked, model = request or Request(), cache(saved.predictor)  # late, so that a bad file is refused first
    if asked.probabilities:
        raise InputError("--probabilities is for classifiers, and this bundle predicts a quantity. Drop it.")

    def answer(block: pd.DataFrame, place: int) -> pd.DataFrame:
        with decoding():
            means, deviations = model().predict(preprocessing.unscaled(block), return_std=True)
        return pd.DataFrame({"prediction": means, "std": deviations})

    return asked.answers(bundle, path, preprocessing, answer)
