"""A Gaussian process's bundle: making one, and predicting with it."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundlab import GPRegressor
from boundlab.models.bundle import Bundle
from boundlab.models.gp.methods import far_outside
from boundlab.models.gp.persistence import SavedGP
from boundlab.models.gp.scores import SCORES
from boundlab.models.serving import Regressor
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


def tight_figures(model: GPRegressor, enough: Callable[[int], bool]) -> dict[str, Any]:
    """Return the tight bracket. `enough` may stop its steps."""
    return {f"lml_tight_{name}": value for name, value in asdict(model.tight_bracket(enough)).items()}


def misses(model: GPRegressor, rows: Table) -> NDArray[np.float64]:
    """Return how many of its standard deviations each row's prediction is off."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        means, deviations = model.predict(rows[0], return_std=True)
    return np.abs(rows[1] - means) / deviations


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
    if rows.calibration:
        files["calibration.safetensors"] = {"misses": misses(model, rows.calibration)}
    return Bundle("regression", files)


def predict(
    bundle: Bundle, path: Path, seed: int | None, request: Request | None = None
) -> Iterator[pd.DataFrame]:
    """Yield each row's mean and standard deviation, noise included, and any interval. Nothing is random."""
    with decoding():
        model, asked, counts = Regressor(bundle), request or Request(), [0, 0]
    if asked.probabilities:
        raise InputError("--probabilities is for classifiers, and this bundle predicts a quantity. Drop it.")

    def answer(block: pd.DataFrame, place: int) -> pd.DataFrame:
        with decoding():
            found, far = model.answer(block)
        counts[:] = counts[0] + far, counts[1] + len(block)
        return found

    yield from asked.answers(bundle, path, model.preprocessing, answer)
    if counts[0]:
        asked.warn(far_outside(*counts))
