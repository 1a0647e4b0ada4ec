"""A monitor's folder. One file says what is in the log, so a kill leaves it before or after a step."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from boundlab.models.errors import InputError
from boundlab.models.files import LaterFormatError, check_version, locked, write_whole
from boundlab.models.guard.known import Marks

FORMAT = 1
NAME = "monitor.json"


@dataclass
class Log:
    """`summary` is the latest result, and `data` describes the latest file.

    Attributes:
        bundle: The hash of the claims that are watched.
        bets: For each side of each claim, its wealth and the sums of its units.
    """

    bundle: str
    summary: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    bets: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read what is in the log."""
        with _reading(folder / NAME) as stored:
            content = json.loads(stored)
            check_version(folder, content.pop("format"), FORMAT)
            return cls(**content)

    @property
    def files(self) -> list[dict[str, Any]]:
        """The files that were counted, in order."""
        return self.summary.get("files", [])

    def marks(self, folder: Path) -> Marks:
        """Return the hashes of the rows or groups that were counted."""
        found = [np.zeros(0, np.uint64)]
        for place in range(len(self.files)):
            with _reading(_marks_path(folder, place)) as stored:
                found.append(load(stored)["marks"])
        return np.concatenate(found)

    def write(self, folder: Path, marks: Marks) -> None:
        """Store it, with the marks of its latest file. Those count only once the log itself lists that."""
        write_whole(_marks_path(folder, len(self.files) - 1), save({"marks": marks}))
        write_whole(folder / NAME, json.dumps({"format": FORMAT, **asdict(self)}, allow_nan=False).encode())


@contextmanager
def opened(folder: Path, bundle: str) -> Iterator[Log]:
    """Be the only writer of a log, and start it if it is new. Another command waits its turn."""
    try:
        if not (folder / ".lock").exists() and not (folder / NAME).exists() and any(folder.glob("[!.]*")):
            raise InputError(f"{folder} holds other files, and no monitor's log. Choose another --log.")
        with locked(folder):
            log = Log.read(folder) if (folder / NAME).exists() else Log(bundle)
            if log.bundle != bundle:
                raise InputError(f"{folder} watches another bundle. Give each bundle its own --log.")
            yield log
    except OSError as error:
        raise InputError(
            f"cannot keep the log in {folder}: {error.strerror}. Nothing was added to it."
        ) from None


def _marks_path(folder: Path, place: int) -> Path:
    return folder / "counted" / f"{place + 1:05}.safetensors"


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except LaterFormatError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError, SafetensorError):
        raise InputError(
            f"{path} is damaged or missing. Restore it, or start a new --log with new rows."
        ) from None
