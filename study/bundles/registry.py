"""The kinds of bundle. Every bundle has a `data.json`, which `describe_data` fills."""

import importlib
from typing import Protocol

from boundlab.models.bundle import MANIFEST, Bundle, BundleError
from study.bundles.base import Findings
from study.data.dataset import Dataset

_KINDS = {
    "classification": "study.bundles.classification",
    "regression": "study.bundles.regression",
    "fixed": "study.bundles.claims",
    "audit": "study.bundles.claims",
}


class Kind(Protocol):
    """The module behind a kind of bundle."""

    def verify(self, bundle: Bundle, dataset: Dataset | None, findings: Findings) -> None:
        """Check what can be checked."""


def kind_module(kind: str) -> Kind:
    """Return the module for a kind of bundle."""
    if kind not in _KINDS:
        raise BundleError(f"{MANIFEST} names the unknown kind {kind!r}")
    return importlib.import_module(_KINDS[kind])
