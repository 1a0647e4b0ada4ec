"""The bundle format: a folder of JSON and safetensors files, and a manifest with the checksum of each.

Reading one runs no code from it. The checksums find damage and edits. They are no signature.
"""

import hashlib
import json
import os
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from boundlab.models import mlflow_files
from boundlab.models.errors import InputError
from boundlab.models.files import check_version

FORMAT = 1
MANIFEST = "bundle.json"
SUMMARY, EVIDENCE, LEARNT = "certificate.json", "evidence.safetensors", "learnt.safetensors"
CALIBRATION = "calibration.safetensors"

Arrays = dict[str, NDArray[Any]]


class BundleError(ValueError):
    """A bundle is not what was written. The message names the file and the reason."""


@dataclass(frozen=True)
class Bundle:
    """A bundle's content, by file name: NAME.json holds a JSON object, and NAME.safetensors arrays.

    Attributes:
        kind: classification, fixed, tuned, audit, comparison or regression.
        changed: After reading, the files that differ from what was written.
    """

    kind: str
    files: dict[str, dict[str, Any]]
    changed: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> dict[str, Any]:
        if name not in self.files:
            raise BundleError(f"{MANIFEST} does not list {name}")
        return self.files[name]

    @property
    def summary(self) -> dict[str, Any]:
        """What the command's --json printed."""
        return self["fit.json" if self.kind == "regression" else SUMMARY]

    def write(self, folder: Path) -> None:
        """Create the folder, whole or not at all. It must be absent or empty, or OSError is raised."""
        folder = folder.resolve()
        partial = folder.with_name(f".partial-{secrets.token_hex(8)}")
        partial.mkdir(parents=True)
        served = "model.json" in self.files and mlflow_files.versions_in_use()
        try:
            checksums = {name: _write(partial / name, content) for name, content in self.files.items()}
            _write(
                partial / MANIFEST,
                {"format": FORMAT, "kind": self.kind, "sha256": checksums, "mlflow": served},
            )
            if served:
                for name, text in mlflow_files.texts(self.files, served).items():
                    (partial / name).write_text(text)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    @classmethod
    def read_unchanged(cls, folder: Path) -> Self:
        """Read every file. One that differs from what was written raises BundleError too."""
        if (bundle := cls.read(folder)).changed:
            raise BundleError(f"{bundle.changed[0]} has changed since it was written")
        return bundle

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read every file. One that is missing or cut short raises BundleError."""
        if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises for long names)
            raise InputError(f"{folder} is not a folder. Give the path of a bundle.")
        if not (folder / MANIFEST).exists() and not any(folder.glob("*.safetensors")):
            raise InputError(f"{folder} is not a bundle: it has no {MANIFEST}. Check the path.")
        manifest, _ = _read(folder / MANIFEST)
        version, kind, checksums = (manifest.get(key) for key in ("format", "kind", "sha256"))
        check_version(folder, version if isinstance(version, int) else 0, FORMAT)
        if version != FORMAT or not isinstance(kind, str) or not isinstance(checksums, dict):
            raise BundleError(f"{MANIFEST} lacks its format, kind or checksums")
        if any(Path(name).name != name for name in checksums):
            raise BundleError(f"{MANIFEST} lists a file outside the bundle")
        found = {name: _read(folder / name) for name in checksums}
        changed = [name for name, (_, checksum) in found.items() if checksum != checksums[name]]
        files = {name: content for name, (content, _) in found.items()}
        there = [folder / name for name in mlflow_files.NAMES if (folder / name).is_file()]
        texts = {path.name: path.read_text(errors="replace") for path in there}
        return cls(kind, files, changed + mlflow_files.foreign(texts, files, manifest.get("mlflow")))


def _write(path: Path, content: dict[str, Any]) -> str:
    if path.suffix == ".json":
        stored = (json.dumps(content, indent=1, allow_nan=False) + "\n").encode()
    else:
        stored = save(
            {name: array.astype(array.dtype, order="C", copy=False) for name, array in content.items()}
        )
    with path.open("wb") as file:
        file.write(stored)
        file.flush()
        os.fsync(file.fileno())
    return _checksum(path, stored)


def _read(path: Path) -> tuple[dict[str, Any], str]:
    try:
        stored = path.read_bytes()
        content = json.loads(stored) if path.suffix == ".json" else load(stored)
    except OSError as error:
        raise BundleError(f"{path.name} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, RecursionError, SafetensorError):
        raise BundleError(f"{path.name} is truncated or damaged") from None
    if not isinstance(content, dict):
        raise BundleError(f"{path.name} holds no JSON object")
    return content, _checksum(path, stored)


def _checksum(path: Path, stored: bytes) -> str:
    if path.suffix == ".json":  # by its values, so that an editor or git may change spacing and line ends
        stored = json.dumps(json.loads(stored), sort_keys=True).encode()
    return hashlib.sha256(stored).hexdigest()
