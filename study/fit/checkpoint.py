"""What a `certify` has finished so far, so that the same command goes on after a kill.

A fit is kept under the hash of its recipe and of the very rows that it learnt from. So whatever path a second
attempt takes, no member can have seen one of that attempt's certification rows.
"""

import hashlib
import io
import json
import logging
import os
import pickle
import secrets
import shutil
from collections import deque
from dataclasses import replace

import torch

from boundlab.models.ensemble.budget import stopwatch
from boundlab.models.ensemble.learners import Schema
from boundlab.models.ensemble.members import Tried
from boundlab.models.pnn.objectives import Rows
from boundlab.models.serialization import Stored
from study.data.dataset import Dataset
from study.families.settings import digest
from study.fit.options import CertifyOptions
from study.storage.output_dir import write_whole

_log = logging.getLogger(__name__)

FORMAT = 1
_UNREADABLE = (OSError, ValueError, KeyError, EOFError, RuntimeError, pickle.UnpicklingError)


class Checkpoint:
    """A folder in `runs`, which lasts until the bundle is written. `search` names the trials in MLflow."""

    def __init__(self, dataset: Dataset, chosen: CertifyOptions, asked: object) -> None:
        options = replace(chosen, out=chosen.out.resolve(), runs=None, command="")
        key = digest(FORMAT, repr([dataset.description, dataset.reading, asked, options]))
        self._folder = chosen.runs / "unfinished" / key[:32] if chosen.runs else None
        self._watch, self._readings, self._elapsed = stopwatch(), list[float](), 0.0
        self.search, self._earlier = secrets.token_hex(4), deque[float]()
        if self._folder and os.path.isfile(state := self._folder / "state.json"):  # noqa: PTH113
            found = json.loads(state.read_bytes())
            self.search, self._earlier, self._elapsed = (
                found["search"],
                deque(found["readings"]),
                found["elapsed"],
            )
            _log.info(f"Going on from the fits in {self._folder}.")

    def clock(self) -> float:
        """Return the seconds used.

        The search first meets its earlier readings, and so takes the same path.
        """
        self._readings.append(self._earlier.popleft() if self._earlier else self._elapsed + self._watch())
        return self._readings[-1]

    def get(self, key: str) -> Tried | Stored | None:
        """Return a fit, unless it must be made."""
        try:
            with torch.serialization.safe_globals([Tried, Stored]):
                return torch.load(self._folder / key, weights_only=True) if self._folder else None
        except _UNREADABLE:
            return None

    def put(self, key: str, fit: Tried | Stored) -> None:
        """Keep a fit. The bundle does not need that, so a folder that fails is only warned of."""
        if self._folder is None:
            return
        state = {"format": FORMAT, "search": self.search, "elapsed": self._elapsed + self._watch()}
        state["readings"] = [*self._readings, *self._earlier]
        torch.save(fit, content := io.BytesIO())
        try:
            write_whole(self._folder / "state.json", json.dumps(state).encode())
            write_whole(self._folder / key, content.getvalue())
        except OSError as error:
            _log.warning(f"A kill would lose the search, as {self._folder} fails: {error.strerror}.")
            self._folder = None

    def discard(self) -> None:
        """Delete it all."""
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def content_of(shared: Rows | Schema) -> str:
    """Hash the rows of a job, or what its schema holds that the table and the options do not fix."""
    graph = shared.own.graph if isinstance(shared, Schema) and shared.own else Stored("", {})
    found = hashlib.sha256(repr(graph.layout).encode())
    for tensor in shared if isinstance(shared, Rows) else graph.tensors.values():
        found.update(tensor.detach().contiguous().numpy().data)
    return found.hexdigest()
