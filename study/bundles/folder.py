"""Where a bundle is written."""

import os
from pathlib import Path

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from study.cluster.batch_systems import check_lasting


def check_destination(folder: Path) -> None:
    """Refuse, before any work, a place where a bundle would overwrite something or cannot be written."""
    check_lasting(folder)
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
