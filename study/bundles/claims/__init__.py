"""The bundle of a fixed classifier, and that of an audit, which holds no model."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from boundlab.models.bundle import Bundle
from study.bundles.base import Request
from study.bundles.claims.verifying import verify

__all__ = ["predict", "verify"]


def predict(
    bundle: Bundle, path: Path, seed: int | None, request: Request | None = None
) -> Iterator[pd.DataFrame]:
    """Predict as any classifier's bundle does. Only this needs torch."""
    from study.bundles import classification

    return classification.predict(bundle, path, seed, request)
