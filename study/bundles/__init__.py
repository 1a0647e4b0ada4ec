"""Bundles as the commands see them. Each kind is a module here with three functions:

- `predict(bundle, path, seed, warn)` yields the columns to print for each block of a file's rows;
- `verify(bundle, dataset, findings)` checks what it can, where `dataset` may be None;
- `export(run, dataset)` makes a bundle of a study's run.

Every bundle has a `data.json`, which `describe_data` fills. None of this imports Ray or MLflow.
"""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from models.bundle import MANIFEST, Bundle, BundleError
from study.data.dataset import Dataset
from study.errors import InputError
from study.families import Output

KINDS = {"classification": ("pnn", "erm"), "regression": ("gp",)}
"""Each kind of bundle, and the families whose runs are exported as it."""


@dataclass(frozen=True)
class StudyRun:
    """A study's finished run: its settings as its family's class, its metrics, and its stages by name."""

    id: str
    study: str
    settings: Any
    metrics: dict[str, float]
    stages: dict[str, Output]


@dataclass
class Findings:
    """What a verification found, as clauses."""

    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check(self, claim: str, *objections: str | bool | None) -> bool:
        """Record the claim as passed, or else the objections that are texts. Say whether it passed."""
        reasons = [objection for objection in objections if isinstance(objection, str)]
        (self.failed if reasons else self.passed).extend(reasons or [claim])
        return not reasons


def kind_module(kind: str) -> ModuleType:
    """Return the module for a kind of bundle."""
    if kind not in KINDS:
        raise BundleError(f"{MANIFEST} names the unknown kind {kind!r}")
    return importlib.import_module(f"{__name__}.{kind}")


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """Say which table a bundle is about, and how to read it again."""
    target = {"target": dataset.target.name, "target_position": dataset.target_position}
    return asdict(dataset.description) | target


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever malformed content makes go wrong into a BundleError."""
    try:
        yield
    except (BundleError, InputError):
        raise
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise BundleError(f"its content is malformed: {reason}") from None


def check_destination(folder: Path) -> None:
    """Refuse, before any work, a place where a bundle would overwrite something or cannot be written."""
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise InputError(f"{folder} already exists. Choose another --out, or remove it first.")
        parent = next(path for path in folder.resolve().parents if path.exists())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another --out.") from None
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(
            f"cannot write to {folder}: {parent} is not a writable folder. Choose another --out."
        )


def save(bundle: Bundle, folder: Path) -> None:
    """Write the bundle, whole or not at all."""
    try:
        bundle.write(folder)
    except OSError as error:
        raise InputError(
            f"cannot write {folder}: {error.strerror or error}. Free some space, or choose another --out."
        ) from None
