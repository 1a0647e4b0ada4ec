"""Which pretrained encoder a model uses, pinned so that no other can take its place."""

import logging
import os
import pkgutil
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from boundlab.models.steps import content_key
from boundlab.models.tabular.pretrained import hub, store

if TYPE_CHECKING:
    from boundlab.models.tabular.pretrained.network import Network

_log = logging.getLogger(__name__)

Modality = Literal["image", "text"]

USUAL = {"image": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
_REVISIONS = {
    USUAL["image"]: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    USUAL["text"]: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_AT_ONCE = 1024


class Checkpoint(BaseModel):
    """A pretrained encoder.

    Attributes:
        name, revision: A model on Hugging Face's hub and its commit, or a folder and None.
        files: The SHA-256 of each file that is read: the weights, the configuration and the tokenizer.
        width: The number of features.
        size: The pixels of a side to which an image is scaled, or the tokens at which a text is cut.
    """

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    name: str
    revision: str | None
    files: dict[str, str]
    modality: Modality
    width: int = Field(gt=0, le=2**16)
    size: int = Field(gt=0, le=2**12)

    @classmethod
    def find(cls, name: str) -> Self:
        """Pin a folder, or a model on the hub, as NAME or NAME@REVISION. Or raise InputError."""
        if os.path.isdir(folder := path_of(name).absolute()):  # noqa: PTH112 (long names raise)
            name, revision = str(folder), None
        else:
            name, _, asked = name.partition("@")
            folder = hub.snapshot(name, asked or _REVISIONS.get(name))
            revision = folder.name
        files = hub.hashes(folder)
        network = _network(name, revision, tuple(files.items()))
        found = {"modality": network.modality, "width": network.width, "size": network.size}
        return cls(name=name, revision=revision, files=files, **found)

    @property
    def network(self) -> "Network":
        """The encoder itself, which a process loads once."""
        return _network(self.name, self.revision, tuple(self.files.items()))

    @property
    def key(self) -> str:
        """What decides its features."""
        return content_key(self.files, self.size)

    def about(self) -> dict[str, Any]:
        """Return what a summary says of it."""
        return self.model_dump(include={"name", "revision", "modality", "size"})

    def features(self, items: Sequence[Any]) -> NDArray[np.float32]:
        """Return a row for each text, Picture or PIL image. It reads the cache, and adds nothing."""
        found = np.empty((len(items), self.width), np.float32)
        for start in range(0, len(items), _AT_ONCE):
            part = items[start : start + _AT_ONCE]
            known = store.get(self.key, keys := [*map(store.key_of, part)])
            if new := {key: item for key, item in zip(keys, part, strict=True) if key not in known}:
                known |= zip(new, self.network.features([*new.values()], self.size), strict=True)
            found[start : start + _AT_ONCE] = [known[key] for key in keys]
        return found

    def uncached(self, items: Sequence[Any]) -> list[Any]:
        """Return the distinct items that the cache lacks, in order."""
        distinct = {store.key_of(item): item for item in items}
        known = store.present(self.key, [*distinct])
        return [item for key, item in distinct.items() if key not in known]


def chosen(choice: str, modality: Modality) -> Checkpoint | None:
    """Return the encoder for a kind of column. `choice` is auto, none, or names between commas."""
    if choice != "auto":
        return next((each for each in named(choice) if each.modality == modality), None)
    try:
        return Checkpoint.find(USUAL[modality])
    except hub.UnavailableError as error:
        _log.warning(f"Going on with no pretrained encoder, since {error}")
        return None


def named(choice: str) -> list[Checkpoint]:
    """Return the encoders that the user has named."""
    names = [] if choice in ("auto", "none") else [choice] if os.path.isdir(choice) else choice.split(",")  # noqa: PTH112
    found = [Checkpoint.find(name.strip()) for name in names]
    if len({each.modality for each in found}) < len(found):
        raise InputError("--encoder takes one encoder for images and one for text, and no more.")
    return found


@lru_cache(maxsize=2)
def _network(name: str, revision: str | None, files: tuple[tuple[str, str], ...]) -> "Network":
    """It goes by name, since reading a bundle must not need torch and transformers."""
    with hub.pinned(name, revision, dict(files)) as folder:
        return pkgutil.resolve_name(f"{__package__}.network:Network")(folder, name)
